import struct

import numpy as np
import pytest
from PIL import Image
from scan_files import COLORS, PACKED, POINTS, ROWS, TRIANGLES, WRITERS, ply, rows, write_lines

from sceneseg import Scan, SceneSegError, read_scan
from sceneseg.io.ply import read_ply, write_ply
from sceneseg.io.read import as_scan

XYZ = dict(zip("xyz", POINTS.T, strict=True))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path):
    WRITERS[name](tmp_path / name)
    scan = read_scan(tmp_path / name)
    assert scan.points.dtype == np.float64
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-6)
    np.testing.assert_array_equal(scan.colors, COLORS)
    if name.lower().endswith(("ply", "obj", "glb", "usdz")):
        assert scan.faces.tolist() == TRIANGLES
    if name.startswith("stations"):
        assert scan.viewpoints[-1].tolist() == [1, 2, 0.5]


@pytest.mark.parametrize("scale", [1, 1 / 255, 256, 257])
def test_arrays_take_colours_on_any_scale(scale):
    np.testing.assert_array_equal(as_scan(np.hstack([POINTS, COLORS * float(scale)])).colors, COLORS)


def test_a_nan_row_does_not_change_the_colour_scale():
    scan = as_scan(np.vstack([np.hstack([POINTS, COLORS / 127.5 - 1]), np.full(6, np.nan)]))
    np.testing.assert_array_equal(scan.colors[:-1], COLORS)
    assert np.isnan(scan.points[-1]).all()


@pytest.mark.parametrize("order", ["cn", "nc", "icn", "ca", "n"])
def test_unnamed_columns_are_told_apart(order):
    normals = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    parts = {"c": COLORS, "n": normals, "i": np.linspace(0, 1, 60)[:, None], "a": np.full((60, 1), 255)}
    scan = as_scan(np.hstack([POINTS, *(parts[letter] for letter in order)]))
    np.testing.assert_array_equal(scan.colors, COLORS if "c" in order else None)
    assert (scan.normals is not None, scan.intensity is not None) == ("n" in order, "i" in order)


def test_a_hand_built_scan_is_normalised_once():
    scan = as_scan(Scan(POINTS.astype(np.float32).tolist(), COLORS / 255, TRIANGLES))
    assert (scan.points.dtype, scan.faces.dtype) == (np.float64, np.int32)
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert as_scan(scan) is scan


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((5, 2)), "shape"),
        (np.zeros((3, 500)), "Transpose"),
        (np.zeros((0, 3)), "no points"),
        (np.full((4, 3), np.nan), "finite"),
        ([[1, 2, 3], [4, 5]], "shape"),
        (None, "shape"),
        (Scan(POINTS, COLORS[:5]), "colors"),
        (Scan(POINTS, faces=[[0, 1, 60]]), "a face uses a vertex"),
    ],
)
def test_bad_arrays_are_refused(source, cause):
    with pytest.raises(SceneSegError, match=cause):
        as_scan(source)


def test_ply_round_trip_keeps_every_type(tmp_path):
    columns = XYZ | {code: np.arange(60).astype(code) for code in ("i1", "u1", "i2", ">u2", "i4", "u4", "f4", "i8")}
    uv = np.arange(36, dtype=np.float32).reshape(6, 6)
    write_ply(tmp_path / "a.ply", columns, np.array(TRIANGLES), face_fields={"uv": uv}, comments=["two\nlines"])
    read = read_ply(tmp_path / "a.ply")
    assert list(read.vertex) == list(columns) and read.comments == ["two lines"]
    assert all(np.array_equal(read.vertex[name], values) for name, values in columns.items())
    assert read.lists["face"]["uv"].values.tolist() == uv.ravel().tolist()


@pytest.mark.parametrize("form", ["ascii", "binary_big_endian"])
def test_polygons_whose_lengths_average_to_the_first(form, tmp_path):
    ply(tmp_path / "a.ply", form, [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9, 10, 11]])
    assert read_scan(tmp_path / "a.ply").faces.tolist() == [[0, 1, 2], [0, 2, 3], [4, 5, 6], *TRIANGLES[3:]]


def test_ascii_ply_as_windows_programs_write_it(tmp_path):
    text = """ply\nformat ascii 1.0\ncomment caf\xe9\nelement vertex 4\nproperty float32 x\nproperty float32 y
        property float32 z\nelement tristrips 1\nproperty list int int vertex_indices\nend_header
        500000.001 5400000.002 1 \n\n1 0 0\n0 1 0\nnan 1 0\n4 0 1 2 3 99\n\n"""
    (tmp_path / "a.ply").write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    scan = read_scan(tmp_path / "a.ply")
    assert scan.points[0].tolist() == [500000.001, 5400000.002, 1]
    assert scan.faces.tolist() == [[0, 1, 2], [3, 2, 1]]


def test_gaussian_splats_take_their_base_colour(tmp_path):
    harmonics = {f"f_dc_{i}": (COLORS[:, i] / 255 - 0.5) * 2 * np.sqrt(np.pi) for i in range(3)}
    write_ply(tmp_path / "a.ply", XYZ | harmonics | {"f_rest_0": np.ones(60), "opacity": np.ones(60)})
    scan = read_scan(tmp_path / "a.ply")
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert list(scan.fields) == ["opacity"]


def test_compressed_splats(tmp_path):
    bounds = "".join(f"property float {end}_{axis}\n" for end in ("min", "max") for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement chunk 1\n{bounds}element vertex 1\n"
    header += "property uint packed_position\nproperty uint packed_color\nend_header\n"
    body = struct.pack("<6f2I", 1, 2, 3, 4, 5, 6, 2047 << 21 | 2047, 0x102030FF)
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    scan = read_scan(tmp_path / "a.ply")
    assert (scan.points.tolist(), scan.colors.tolist()) == ([[4, 2, 6]], [[0x10, 0x20, 0x30]])


def test_face_colours_stay_flat(tmp_path):
    faces = np.arange(60).reshape(20, 3)
    write_ply(
        tmp_path / "a.ply", XYZ, faces, face_fields=dict(zip(("red", "green", "blue"), COLORS[:20].T, strict=True))
    )
    np.testing.assert_array_equal(read_scan(tmp_path / "a.ply").colors, COLORS[:20].repeat(3, 0))


@pytest.mark.parametrize("values", [PACKED.tolist(), [f"{value:.9g}" for value in PACKED.view(np.float32)]])
def test_ascii_pcd_colours_as_integers_or_float_bits(values, tmp_path):
    header = "VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 60\nHEIGHT 1\nPOINTS 60"
    write_lines(tmp_path / "a.pcd", [header, "DATA ascii", *map("{}  {} ".format, rows("{x} {y} {z}"), values)])
    np.testing.assert_array_equal(read_scan(tmp_path / "a.pcd").colors, COLORS)


def test_missing_returns_stay_as_nan_rows(tmp_path):
    import pye57

    WRITERS["stations.ptx"](tmp_path / "a.ptx")
    lines = (tmp_path / "a.ptx").read_text().splitlines()
    write_lines(tmp_path / "a.ptx", [*lines[:-1], "0 0 0 0.5"])
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        columns = {f"cartesian{axis.upper()}": values for axis, values in XYZ.items()}
        file.write_scan_raw(columns | {"cartesianInvalidState": np.int8([0] * 59 + [2])})
    for name in ("a.ptx", "a.e57"):
        assert np.isnan(read_scan(tmp_path / name).points).any(1).tolist() == [False] * 59 + [True]


@pytest.mark.parametrize("points", [POINTS + np.array([0, 0, 1]), (POINTS - POINTS.mean(0)) * [2, 2, 1]])
@pytest.mark.parametrize("width", [3, 4, 5, 6])
def test_the_row_width_of_a_raw_file_is_found(width, points, tmp_path):
    extra = {3: [], 4: [COLORS[:, :1] / 255], 5: [COLORS[:, :1], np.arange(60)[:, None] % 32], 6: [COLORS]}[width]
    np.tile(np.hstack([points, *extra]), (20, 1)).astype("<f4").tofile(tmp_path / "a.bin")
    np.testing.assert_allclose(read_scan(tmp_path / "a.bin").points, np.tile(points, (20, 1)), atol=1e-6)


def test_a_raw_file_whose_columns_are_all_alike_is_not_guessed_at(tmp_path):
    np.random.default_rng(0).random(1200, np.float32).tofile(tmp_path / "a.bin")
    with pytest.raises(SceneSegError, match="how many belong to each point"):
        read_scan(tmp_path / "a.bin")


@pytest.fixture
def textured_obj(tmp_path):
    """A square whose picture is red above and blue below, and a green triangle with relative indices."""
    (tmp_path / "maps").mkdir()
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).save(tmp_path / "maps" / "my wall.png")
    materials = ["newmtl wall", "Kd 1 1 1", r"map_Kd -s 1 1 1 C:\work\maps\my wall.png", "newmtl leaf", "Kd 0 1 0"]
    write_lines(tmp_path / "my room.mtl", materials)
    lines = "mtllib my room.mtl|v 0 0 0|v 1 0 0|v 1 1 0|v 0 1 0|vt 0 0|vt 1 0|vt 1 1|vt 0 1|usemtl wall"
    lines += "|f 1/1 2/2 \\|3/3 4/4|v 2 0 0|v 3 0 0|v 2 1 0|usemtl leaf|f -3 -2 -1 # last|v 9 9 9"
    write_lines(tmp_path / "room.obj", lines.split("|"))
    return tmp_path / "room.obj"


def test_obj_textures_and_materials(textured_obj):
    scan = read_scan(textured_obj)
    assert scan.faces.tolist() == [[0, 1, 2], [0, 2, 3], [4, 5, 6]]
    assert scan.colors.tolist() == [[0, 0, 255]] * 2 + [[255, 0, 0]] * 2 + [[0, 255, 0]] * 3 + [[128] * 3]
    inside = scan.colors_at(np.array([0, 0]), np.array([[0.3, 0.3, 0.4], [0.2, 0.2, 0.6]]))
    assert inside.tolist() == [[0, 0, 255], [255, 0, 0]]


@pytest.mark.parametrize("corner", ["{0}", "{0}/{0}", "{0}//1", "{0}/{0}/1"])
def test_obj_corners_in_every_spelling(corner, tmp_path):
    faces = ["f " + " ".join(corner.format(i + 1) for i in triangle) for triangle in TRIANGLES]
    write_lines(tmp_path / "a.obj", [*rows("v {x} {y} {z}"), *rows("vt 0 {x}"), *faces])
    assert read_scan(tmp_path / "a.obj").faces.tolist() == TRIANGLES


def test_a_missing_texture_is_named(textured_obj):
    (textured_obj.parent / "maps" / "my wall.png").unlink()
    scan = read_scan(textured_obj)
    assert len(scan) == 8 and "my wall.png" in scan.notes[0]


def test_textures_outside_the_scans_folder_are_not_read(textured_obj):
    inner = textured_obj.parent / "inner"
    inner.mkdir()
    write_lines(inner / "my room.mtl", ["newmtl wall", "map_Kd ../maps/my wall.png"])
    assert read_scan(textured_obj.rename(inner / "room.obj")).colors is None


def commas(lines):
    return [line.replace(".", ",") for line in lines]


SEMICOLONS, COMMAS = rows("{x};{y};{z};{r};{g};{b}"), rows("{x},{y},{z},{r},{g},{b}")
TABLES = {
    "CloudCompare": ["//X Y Z R G B", "60", *rows()],
    "commented header": ["# made by a scanner, 1 2 3", "# x y z r g b", *COMMAS],
    "titles and units": ["Survey 12, room 3", "", "x,y,z,red,green,blue", "m,m,m,,,", *COMMAS],
    "dashes for units": ["x,y,z,r,g,b", "-,-,-,-,-,-", *COMMAS],
    "mark, units, CRLF": ["\ufeffX (m);Y (m);Z (m);Red;Green;Blue\r", *(f"{line}\r" for line in SEMICOLONS)],
    "other order": ["b,name,z,g,y,r,x", *rows('{b},"leg, {i}",{z},{g},{y},{r},{x}')],
    "decimal commas between spaces": commas(rows()),
    "decimal commas between tabs": commas(rows("{x}\t{y}\t{z}\t{r}\t{g}\t{b}")),
    "decimal commas in quotes": commas(rows('"{x}","{y}","{z}",{r},{g},{b}')),
    "padding": rows("  {x}, {y}, {z}, {r}, {g}, {b} "),
    "empty cells and rows": ["sep=;", "x;y;z;r;g;b;;", ";;;;;;;", *(f"{line};;\n" for line in SEMICOLONS), ";;;;;;;"],
    "two files joined": ["x,y,z,r,g,b", *COMMAS[:9], "x,y,z,r,g,b", *COMMAS[9:]],
    "pandas": [",0,1,2,3,4,5", *rows("{i},{x},{y},{z},{r},{g},{b}")],
    "R": ['"x";"y";"z";"r";"g";"b"', *(f'"{i}";{line}' for i, line in enumerate(SEMICOLONS, 1))],
    "numbered points": rows("{i} {x} {y} {z} {r} {g} {b}"),
    "survey names": ["Point,Northing,Easting,Elevation,R,G,B", *rows("P{i},{y},{x},{z},{r},{g},{b}")],
    "descriptions": [f"{line} {'door frame' if i % 7 == 0 else 'wall'}" for i, line in enumerate(rows())],
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(name, tmp_path):
    write_lines(tmp_path / "a.csv", TABLES[name])
    scan = read_scan(tmp_path / "a.csv")
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_array_equal(scan.colors, COLORS)


@pytest.mark.parametrize(
    "line", ["500.000,125;5.400.000,5;\u22121", '"500,000.125","5,400,000.5",-1', "500 000,125;5 400 000,5;-1"]
)
def test_thousands_separators(line, tmp_path):
    write_lines(tmp_path / "a.csv", [line] * 3)
    assert read_scan(tmp_path / "a.csv").points[0].tolist() == [500_000.125, 5_400_000.5, -1]


def test_missing_values_keep_their_row(tmp_path):
    write_lines(tmp_path / "a.csv", ["x,y,z", "NA,NA,NA", "1,2,3", "4,,6", "#DIV/0!,1,1", "7,8,9"])
    assert np.isnan(read_scan(tmp_path / "a.csv").points).sum(1).tolist() == [3, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["x,y,z,r,g,b", *COMMAS[:30], "1,oops,3,4,5,6"], "line 32 has 'oops' in column 2"),
        (["1 oops 3 4 5 6", *rows()], "line 1 has 'oops'"),
        ([*COMMAS, "1,2,3,4"], "line 61 has 4 values"),
        ([*COMMAS, "1,5,2,5,3,5,0,0,0"], "line 61 has 9 values"),
        (["x,y,z", *commas(rows("{x},{y},{z}"))], "both separators and decimal marks"),
        (["lon,lat,alt", "8.1,47.2,400"], "degrees"),
        (["x,y", "1,2"], "three or more numbers"),
    ],
)
def test_a_bad_line_is_named(lines, cause, tmp_path):
    write_lines(tmp_path / "a.csv", lines)
    with pytest.raises(SceneSegError, match=cause):
        read_scan(tmp_path / "a.csv")


def test_long_tables_count_lines_across_chunks(tmp_path):
    write_lines(tmp_path / "a.pts", ["30000", *rows() * 500, "30000", *rows() * 500])
    assert read_scan(tmp_path / "a.pts").points.tolist() == [point for point, _ in ROWS] * 1000
    write_lines(tmp_path / "a.pts", [*rows() * 1000, "oops"])
    with pytest.raises(SceneSegError, match="line 60,001"):
        read_scan(tmp_path / "a.pts")
