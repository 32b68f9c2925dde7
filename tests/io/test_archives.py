import struct
import zipfile

import numpy as np
import pytest
from captured import WRITERS as CAPTURES
from captured import shots, zipped
from PIL import Image
from scan_files import COLORS, POINTS, WRITERS, write_lines

from sceneseg import SceneSegError, read_scan
from sceneseg.io.captures import open_capture
from sceneseg.io.read import is_capture


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "export").mkdir()
    return tmp_path / "export"


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".usdz")])
def test_every_format_is_read_in_a_zip(name, folder, tmp_path):
    WRITERS[name](folder / name)
    path = zipped(folder, tmp_path / "a.zip")
    if name.endswith(".e57"):
        with pytest.raises(SceneSegError, match="Unpack"):
            read_scan(path)
        return
    scan = read_scan(path)
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-6)
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert scan.source == path and is_capture(path)


@pytest.mark.parametrize("layout", [layout for layout in CAPTURES if layout != "record3d"])
def test_every_capture_is_read_in_a_zip(layout, folder, tmp_path):
    plain = open_capture(CAPTURES[layout](folder, shots(3)))
    packed = open_capture(zipped(folder, tmp_path / "a.zip"))
    np.testing.assert_array_equal(packed.poses, plain.poses)
    first, second = plain.frames[1], packed.frames[1]
    camera = first.lens.camera(first.pose, 32)
    np.testing.assert_array_equal(second.picture(camera), first.picture(camera))
    if plain.has_depth:
        np.testing.assert_array_equal(second.distances(camera), first.distances(camera))


def test_an_archive_writes_nothing_and_reads_nothing_beside_it(folder, tmp_path):
    Image.new("RGB", (2, 2), "red").save(tmp_path / "wall.png")
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr(
            "../../room.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nmtllib room.mtl\nusemtl a\nf 1/1 2/1 3/1"
        )
        archive.writestr("/room.mtl", f"newmtl a\nmap_Kd {tmp_path / 'wall.png'}")
    before = sorted(tmp_path.rglob("*"))
    assert read_scan(folder / "a.zip").colors is None
    assert sorted(tmp_path.rglob("*")) == before
    with zipfile.ZipFile(folder / "a.zip", "a") as archive:
        archive.write(tmp_path / "wall.png", "wall.png")
    assert read_scan(folder / "a.zip").colors[0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [(24, 3 << 30, "limit is 2 GiB"), (24, 100, "damaged"), (8, 8 << 16 | 1, "password"), (8, 12 << 16, "Deflate")],
)
def test_an_archive_past_its_limits_is_refused(place, value, cause, folder, tmp_path):
    WRITERS["ascii.ply"](folder / "a.ply")
    content = bytearray(zipped(folder, path := tmp_path / "a.zip").read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\1\2") + place, value)
    path.write_bytes(content)
    with pytest.raises(SceneSegError, match=cause):
        read_scan(path)


def test_a_folder_gives_its_one_scan(folder):
    WRITERS["cloud.las"](folder / "room.las")
    WRITERS["mesh.obj"](folder / "room.obj")
    write_lines(folder / "readme.txt", ["Thank you for scanning."])
    assert read_scan(folder).source == folder / "room.obj" and not is_capture(folder)
    WRITERS["mesh.obj"](folder / "hall.obj")
    with pytest.raises(SceneSegError, match="2 scans"):
        read_scan(folder)


def test_pictures_without_poses_are_shown_the_way(folder):
    Image.new("RGB", (8, 8)).save(folder / "IMG_0001.JPG")
    (folder / "walk.MOV").write_bytes(b"\0\0\0\x14ftypqt  ")
    for path in (folder, *folder.iterdir()):
        with pytest.raises(SceneSegError, match=r"colmap.*splat"):
            read_scan(path)


def test_names_with_accents_as_apple_zips_them(tmp_path):
    """In UTF-8 that is not flagged as such, with the accent apart from its letter."""
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nmtllib K\u00fcche.mtl\nusemtl a\nf 1 2 3")
        archive.writestr("Ku##che.mtl", "newmtl a\nKd 1 0 0")
    path.write_bytes(path.read_bytes().replace(b"Ku##che", "Ku\u0308che".encode()))
    assert read_scan(path).colors.tolist() == [[255, 0, 0]] * 3
