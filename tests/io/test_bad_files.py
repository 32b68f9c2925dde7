import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_files import WRITERS

from sceneseg import SceneSegError, read_scan
from sceneseg.io.read import READERS


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


def refusal(path, content=None):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SceneSegError) as raised:
        read_scan(path)
    message = str(raised.value)
    assert message.startswith(f"{path}: ") and message.isprintable()
    return message.removeprefix(str(path))


@pytest.mark.parametrize("suffix", READERS)
def test_what_is_no_scan_is_refused_in_every_format(suffix, tmp_path):
    path = tmp_path / f"scan{suffix}"
    assert "no such file" in refusal(path)
    assert "empty" in refusal(path, b"")
    assert "git lfs pull" in refusal(path, b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "web page" in refusal(path, b"<!DOCTYPE html><p>Sign in</p>")
    refusal(path, b"Dear reader,\nthis is a letter and not a scan.\n" * 12)
    refusal(path, np.random.default_rng(0).bytes(4800))


def test_mislabelled_files_are_told_their_extension(files, tmp_path):
    assert "end in .las" in refusal(tmp_path / "a.ply", (files / "cloud.las").read_bytes())
    assert "end in .ply" in refusal(tmp_path / "a.xyz", (files / "ascii.ply").read_bytes())
    assert "not a scan format" in refusal(tmp_path / "a.docx", b"hello")
    (tmp_path / "empty").mkdir()
    assert "folder" in refusal(tmp_path / "empty")


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith((".obj", ".xyz", ".csv"))])
def test_a_truncated_file_is_refused(name, files, tmp_path):
    content = (files / name).read_bytes()
    for share in (0.02, 0.31, 0.62, 0.93):
        refusal(tmp_path / name, content[: int(len(content) * share) | 1])


@pytest.mark.parametrize("claim", [b"4000000000", b"190000000"])
@pytest.mark.parametrize("name", ["little.ply", "ascii.ply", "ascii.pcd", "binary.pcd", "compressed.pcd", "leica.pts"])
def test_a_header_that_claims_too_much(name, claim, files, tmp_path):
    content = (files / name).read_bytes().replace(b"60\n", claim + b"\n", 2 if "pcd" in name else 1)
    assert f"{int(claim):,}" in refusal(tmp_path / name, content)


@pytest.mark.parametrize("name", ["cloud.las", "cloud.laz"])
@pytest.mark.parametrize(("place", "claim"), [(107, 4_000_000_000), (107, 190_000_000), (100, 4_000_000_000)])
def test_a_las_header_that_claims_too_many_points_or_records(name, place, claim, files, tmp_path):
    content = bytearray((files / name).read_bytes())
    content[place : place + 4] = claim.to_bytes(4, "little")
    refusal(tmp_path / name, content)


def test_numpy_files_that_lie_or_hold_code(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**8, 6)})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "points.npy")
    assert "truncated" in refusal(tmp_path / "a.npy") and "truncated" in refusal(tmp_path / "a.npz")
    np.save(tmp_path / "a.npy", np.array([{"points": 1}]))
    assert "pickled" in refusal(tmp_path / "a.npy")


WORDS = [
    b"",
    b"-1",
    b"0",
    b"nan",
    b"inf",
    b"1e999",
    b"99999999999999999999",
    b"\n",
    b" ",
    b",",
    b";",
    b'"',
    b"/",
    b"\xff",
]
EDITS = st.tuples(
    st.integers(0, 300) | st.integers(0, 10**6), st.integers(0, 9), st.sampled_from(WORDS) | st.binary(max_size=4)
)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=60)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), keep_length=st.booleans())
def test_a_damaged_file_gives_a_sound_scan_or_a_message(name, files, edits, keep_length):
    content, path = bytearray((files / name).read_bytes()), files / f"damaged-{name}"
    for place, length, word in edits:
        place %= len(content)
        content[place : place + (len(word) if keep_length else length)] = word
    path.write_bytes(content)
    try:
        scan = read_scan(path)
    except SceneSegError as error:
        assert str(error).startswith(f"{path}: ") and str(error).isprintable()
    else:
        assert scan.points.shape == (len(scan), 3) and np.isfinite(scan.points).any()
        assert scan.colors is None or (scan.colors.shape, scan.colors.dtype) == (scan.points.shape, np.uint8)
        assert scan.faces is None or 0 <= scan.faces.min() <= scan.faces.max() < len(scan)
