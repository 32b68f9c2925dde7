import pytest

from sceneseg import SceneSegError
from sceneseg.cli.options import parse_classes

NAMES = ["wall", "3 seater sofa", "Tür"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "wall\n3 seater sofa\nTür"),
        ("a.txt", "\ufeffwall\r\n\r\n 3 seater sofa \r\nTür\r\n"),
        ("a.txt", "# my classes\nwall, 3 seater sofa, Tür\n"),
        ("a.txt", "0 wall\n1 3 seater sofa\n5 Tür\n"),
        ("a.txt", "1. wall\n2. 3 seater sofa\n3. Tür\n"),
        ("a.tsv", "0\twall\t255\t0\t0\n1\t3 seater sofa\t0\t0\t0\n2\tTür\t1\t2\t3\n"),
        ("a.CSV", "sep=;\nwall;3 seater sofa;Tür;\n"),
        ("a.csv", 'id,Class_Name,notes\n1,wall,"flat, upright"\n2,"3 seater sofa",\n,,\n3,Tür,opens\n'),
        ("a.csv", "wall,#ff0000\n3 seater sofa,#00ff00\nTür,#0000ff"),
        ("a.csv", 'Classes of site 4,\n,\nid,name\n1,wall\n2,"3 seater\nsofa"\n3,Tür'),
        ("a.json", '["wall", "3 seater sofa", "Tür"]'),
    ],
)
def test_a_file_gives_its_names_however_it_was_kept(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert parse_classes([str(tmp_path / name)]) == NAMES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"chair,to sit on\ntable,to eat at", "both 'chair' and 'to sit on'"),
        ("a.txt", "wall".encode("utf-16"), "UTF-8"),
        ("a.txt", b"", "0 names"),
        ("a.csv", b"id,name\n", "0 names"),
        ("a.json", b'{"wall": 1}', "not a list"),
        ("a.yaml", b"names: [wall]", "not read from .yaml"),
        ("absent.csv", None, "no such file"),
    ],
)
def test_a_file_is_never_taken_for_a_name_or_guessed_at(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SceneSegError, match=message):
        parse_classes([str(tmp_path / name)])
