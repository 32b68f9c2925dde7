"""Files as real writers make them: each gives the scan of a clean one, or a message that names the cause."""

import struct

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scan_files import COLORS, OPACITY, PACKED, POINTS, SCALES, TURN, las, ply, rows, splat, spz, write_lines

from sceneseg import Scan, SceneSegError, read_scan
from sceneseg.io.formats.las import height_factor
from sceneseg.io.mesh import to_linear, to_srgb, triangulate
from sceneseg.io.ply import write_ply
from sceneseg.io.read import as_scan

INDEX = np.arange(60)
FLOAT_BITS, OPAQUE = PACKED.view(np.float32), PACKED | 0xFF000000


def assert_the_cloud(scan, atol=1e-6):
    np.testing.assert_allclose(scan.points, POINTS, atol=atol)
    np.testing.assert_array_equal(scan.colors, COLORS)


@pytest.mark.parametrize(
    "leading",
    [[3 * INDEX + INDEX % 2], [INDEX * 37 % 61], [INDEX % 8, INDEX // 8], [INDEX // 20], [1.7e9 + INDEX / 7]],
    ids=["ids with gaps", "shuffled ids", "row and column", "station", "time"],
)
def test_indices_are_no_coordinates(leading, tmp_path):
    table = np.column_stack([*leading, POINTS, COLORS])
    np.savetxt(tmp_path / "a.xyz", table, "%.15g")
    assert_the_cloud(read_scan(tmp_path / "a.xyz"))
    assert_the_cloud(as_scan(table))


def test_whole_coordinates_are_no_indices():
    grid, millimetres = np.column_stack([INDEX % 8, INDEX // 8, POINTS[:, 2]]), (1000 * POINTS + 1000).round()
    for points in (grid, millimetres):
        for others in (COLORS, COLORS / 255, POINTS[:, :1]):
            np.testing.assert_array_equal(as_scan(np.hstack([points, others])).points, points)


def test_an_intensity_and_two_indices_are_no_colours():
    for intensity in (INDEX % 7 / 7, 300 * (INDEX % 7)):
        assert as_scan(np.column_stack([POINTS, intensity, INDEX % 8, INDEX // 8])).colors is None


def test_a_last_column_of_ids_is_no_intensity():
    assert as_scan(np.column_stack([POINTS, 2 * INDEX])).intensity is None


@pytest.mark.parametrize("packed", [PACKED, FLOAT_BITS, OPAQUE, OPAQUE.view(np.int32)])
def test_packed_colours(packed, tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.column_stack([POINTS, packed]), "%.12g")
    write_ply(tmp_path / "a.ply", dict(zip("xyz", POINTS.T, strict=True)) | {"rgb": packed})
    for name in ("a.xyz", "a.ply"):
        assert_the_cloud(read_scan(tmp_path / name))


@pytest.mark.parametrize("bits", [FLOAT_BITS, OPAQUE.view(np.float32)])
def test_packed_colours_in_float32_rows(bits, tmp_path):
    np.column_stack([POINTS.astype("f4"), bits]).tofile(tmp_path / "a.bin")
    assert_the_cloud(read_scan(tmp_path / "a.bin"))
    assert_the_cloud(as_scan(np.column_stack([POINTS.astype("f4"), bits])))


def test_colmap_text_points(tmp_path):
    lines = [f"{line} 0.5{' 1 2' * (i % 4)}" for i, line in enumerate(rows("9{i} {x} {y} {z} {r} {g} {b}"))]
    write_lines(tmp_path / "points3D.txt", lines)
    write_lines(tmp_path / "room.txt", ["# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[]", *lines])
    for name in ("points3D.txt", "room.txt"):
        assert_the_cloud(read_scan(tmp_path / name))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_text(encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes("\r\n".join(["x y z r g b", *rows()]).replace(" ", "\t").encode(encoding))
    assert_the_cloud(read_scan(tmp_path / "a.txt"))


@pytest.mark.parametrize("header", ["X (m),Y (m),Z (ft)", "x_m,y_m,z_ft", "X [metres],Y [metres],Z [US feet]"])
def test_a_header_gives_heights_their_own_unit(header, tmp_path):
    np.savetxt(tmp_path / "a.csv", POINTS / [1, 1, 0.3048], delimiter=",", header=header, comments="")
    scan = read_scan(tmp_path / "a.csv")
    np.testing.assert_allclose(scan.points, POINTS)
    assert scan.units == "m"


@pytest.mark.parametrize(
    ("old", "new"), [(".", ","), (" ", "\n"), (" ", ", "), ("\n", " "), ("\n", "\r"), ("\n", "\r\r\n")]
)
def test_ascii_ply_bodies(old, new, tmp_path):
    ply(path := tmp_path / "a.ply", "ascii")
    header, end, body = path.read_text().partition("end_header\n")
    path.write_bytes((header + end + body.replace(old, new)).encode())
    assert_the_cloud(scan := read_scan(path))
    assert len(scan.faces) == 6


@pytest.mark.parametrize(
    "header",
    [
        "COLUMNS x y z r g b|POINTS 60",
        "VERSION .5|FIELDS x y z r g b|SIZE 4 4 4 1 1 1|TYPE F F F U U U|WIDTH 6|HEIGHT 10",
        "FIELDS x y z _ r g b _|SIZE 4 4 4 1 1 1 1 1|TYPE F F F U U U U U|COUNT 1 1 1 4 1 1 1 0|POINTS 60",
    ],
)
def test_old_and_padded_pcd_headers(header, tmp_path):
    write_lines(tmp_path / "a.pcd", [*header.split("|"), "DATA ASCII", *rows()])
    assert_the_cloud(read_scan(tmp_path / "a.pcd"))


@pytest.mark.parametrize(
    ("place", "value"),
    [(25, b"\0"), (25, b"\1"), (107, bytes(4)), (100, b"\1")],
    ids=["1.0", "1.1", "count", "records"],
)
def test_las_headers(place, value, tmp_path):
    las(path := tmp_path / "a.las")
    content = path.read_bytes()
    path.write_bytes(content[:place] + value + content[place + len(value) :])
    assert_the_cloud(read_scan(path))


def las_with(path, *records, points=POINTS, **columns):
    data = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    data.header.scales, data.header.offsets = np.ptp(points, axis=0) / 1e7, points[0]
    data.x, data.y, data.z = points.T
    data.header.vlrs.extend(records)
    for name, values in columns.items():
        data[name] = values
    data.write(path)
    return path


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_a_las_record_whose_user_is_no_text(name, tmp_path):
    path = las_with(tmp_path / name, laspy.VLR("maker_XX", 7, "note", b"1234"))
    path.write_bytes(path.read_bytes().replace(b"maker_XX", b"maker_\xb2\xe2"))
    np.testing.assert_allclose(read_scan(path).points, POINTS, atol=1e-6)


def test_las_extra_bytes_in_two_records(tmp_path):
    data = laspy.read(las_with(path := tmp_path / "a.las"))
    data.add_extra_dims([laspy.ExtraBytesParams(name, "u2") for name in ("first", "second")])
    data.first, data.second = INDEX, 2 * INDEX
    data.write(path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, 375 + 20, 192)
    struct.pack_into("<II", content, 96, 375 + 2 * (54 + 192), 2)
    content[375 + 54 + 192 : 375 + 54 + 192] = content[375 : 375 + 54]
    path.write_bytes(content)
    assert {name: values[1] for name, values in read_scan(path).fields.items()} == {"first": 1, "second": 2}


def wkt(text):
    return laspy.vlrs.known.WktCoordinateSystemVlr(text)


def geo_keys(*keys):
    data = [1, 1, 0, len(keys), *(part for key, value in keys for part in (key, 0, 1, value))]
    return laspy.VLR("LASF_Projection", 34735, "", np.array(data, "<u2").tobytes())


METRE, FOOT, DEGREE = 'UNIT["metre",1]', 'UNIT["foot",0.3048]', 'UNIT["degree",0.01745]'


@pytest.mark.parametrize(
    ("record", "units", "factor"),
    [
        (wkt(f'COMPD_CS["a",PROJCS["b",GEOGCS["c",{DEGREE}],{METRE}],VERT_CS["d",{FOOT}]]'), "m", 0.3048),
        (
            wkt(f'COMPOUNDCRS["a",PROJCRS["b",LENGTH{METRE},CS[LENGTH{FOOT}]],VERTCRS["d",LENGTH{METRE}]]'),
            "ft",
            1 / 0.3048,
        ),
        (wkt(f'PROJCS["b",{FOOT}],VERTCS["d",UNIT["US survey foot",1.0]]'), "ft", 1),
        (geo_keys((3076, 9001), (4099, 9002)), "m", 0.3048),
        (geo_keys((3072, 32615), (4096, 8228)), "m", 0.3048),
    ],
)
def test_las_heights_in_their_own_unit(record, units, factor, tmp_path):
    path = las_with(tmp_path / "a.las", record, points=POINTS / [1, 1, factor])
    assert height_factor(laspy.read(path).header) == pytest.approx(factor)
    scan = read_scan(path)
    assert scan.units == units
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-5)


def test_las_in_degrees_is_refused(tmp_path):
    path = las_with(tmp_path / "a.las", wkt(f'GEOGCS["c",{DEGREE}]'), points=POINTS / [1e5, 1e5, 1] + [8, 47, 0])
    with pytest.raises(SceneSegError, match="degrees"):
        read_scan(path)


def hidden_rows(scan):
    return np.flatnonzero(np.isnan(scan.visible().points[:, 0])).tolist()


def test_rows_that_are_no_surface(tmp_path):
    import pye57

    assert hidden_rows(read_scan(las_with(tmp_path / "a.las", withheld=INDEX == 7))) == [7]
    assert hidden_rows(read_scan(las_with(tmp_path / "a.las", classification=1 + 6 * (INDEX == 9)))) == [9]
    assert hidden_rows(read_scan(las_with(tmp_path / "a.las", classification=INDEX % 13))) == []
    zeroed = POINTS * (INDEX < 48)[:, None]
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        columns = {f"cartesian{axis}": values for axis, values in zip("XYZ", zeroed.T, strict=True)}
        file.write_scan_raw(columns, rotation=np.array([1.0, 0, 0, 0]), translation=np.ones(3))
    for scan in (read_scan(tmp_path / "a.e57"), as_scan(zeroed), as_scan(zeroed.reshape(6, 10, 3))):
        assert hidden_rows(scan) == list(range(48, 60))
    assert hidden_rows(Scan(POINTS * (INDEX > 0)[:, None])) == []


@pytest.mark.parametrize("version", [None, 2, 3, 4])
def test_splats_keep_their_shapes(version, tmp_path):
    scan = read_scan(spz(tmp_path / "a.spz", version=version) if version else splat(tmp_path / "a.splat"))
    np.testing.assert_allclose(scan.points, POINTS, atol=2e-4)
    np.testing.assert_allclose(scan.colors, COLORS.astype(int), atol=1)
    np.testing.assert_allclose(scan.gaussians.opacity[:-1], OPACITY, atol=0.005)
    np.testing.assert_allclose(scan.gaussians.scales[0], SCALES, rtol=0.04)
    assert abs(scan.gaussians.rotations[0] @ TURN) > 0.999
    assert hidden_rows(scan) == [59]


def test_lost_precision_is_refused(tmp_path):
    points = np.random.default_rng(0).random((500, 3)) * [5, 4, 2.5]
    survey = points + np.array([500_000, 5_400_000, 300])
    np.savetxt(tmp_path / "a.xyz", survey, "%.7g")
    for source, cause in ((survey.astype("f4"), "float32 has put y"), (tmp_path / "a.xyz", "7 digits has put . on")):
        with pytest.raises(SceneSegError, match=cause):
            as_scan(source)
    for sound in (
        survey,
        survey.round(1),
        (2 * survey).round() / 2,
        (points + 9000).astype("f4"),
        np.float32(1000 * points + 5e6),
    ):
        assert len(as_scan(sound)) == 500


@given(st.lists(st.floats(0.2, 3), min_size=4, max_size=12), st.integers(0, 11), st.booleans())
def test_triangles_cover_their_polygon_once(radii, start, backward):
    angles = 2 * np.pi * np.arange(len(radii)) / len(radii)
    star = np.column_stack([np.cos(angles), 0.6 * np.sin(angles), 0.8 * np.sin(angles)]) * np.array(radii)[:, None]
    order = np.roll(np.arange(len(star)), start)[:: -1 if backward else 1]
    normal = np.cross(star[order], np.roll(star[order], -1, 0)).sum(0)
    corners, _ = triangulate(star, np.array([3, len(star)]), np.append([0, 1, 2], order))
    a, b, c = star[order[corners[1:] - 3].T]
    assert len(a) == len(star) - 2
    np.testing.assert_allclose(np.cross(b - a, c - a).sum(0), normal, atol=1e-9)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() == pytest.approx(np.linalg.norm(normal))


def test_srgb_round_trip():
    assert to_srgb(to_linear(np.arange(256))).tolist() == list(range(256))


@pytest.mark.parametrize(
    "line", ["map_Kd -o 0.5 WALL.png", "map_Kd -s 3 1 1 wall.png", "Kd 0\nmap_Ke -o 0.5 0 wall.png"]
)
def test_obj_texture_options(line, tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 0)  # as for a texture of 16,384 pixels
    Image.fromarray(np.uint8([[[255, 0, 0], [0, 255, 0]]])).save(tmp_path / "wall.png")
    write_lines(tmp_path / "a.mtl", ["newmtl wall", line])
    lines = "mtllib old name.mtl|v 0 0 0|v 1,5 0 0|v 0 1 0|vt 0,25 0,5|usemtl wall|f 1/1 2/1 3/1"
    write_lines(tmp_path / "a.obj", lines.split("|"))
    scan = read_scan(tmp_path / "a.obj")
    assert scan.colors.tolist() == [[0, 255, 0]] * 3 and scan.points[1, 0] == 1.5


def test_a_scan_without_colour_says_so():
    assert as_scan(np.hstack([POINTS, COLORS])).notes == ()
    for table in (POINTS, np.hstack([POINTS, 0 * COLORS])):
        [note] = as_scan(as_scan(table)).notes
        assert "no colour" in note


def test_usd_materials_instances_and_hidden_shapes(tmp_path):
    from pxr import UsdUtils

    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).save(tmp_path / "wall.png")
    (tmp_path / "a.usda").write_text("""#usda 1.0
    (
        metersPerUnit = 0.01
        upAxis = "Z"
    )
    def Mesh "Wall" (prepend apiSchemas = ["MaterialBindingAPI"]) {
        point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (5, 0, 0), (6, 0, 0), (5, 1, 0)]
        int[] faceVertexCounts = [3, 3]
        int[] faceVertexIndices = [0, 1, 2, 3, 4, 5]
        texCoord2f[] primvars:map = [(0.45, 0.5), (0.05, 0.5)] (interpolation = "faceVarying")
        int[] primvars:map:indices = [0, 0, 1, 0, 0, 0]
        rel material:binding = </Paper>
        def GeomSubset "Part" (prepend apiSchemas = ["MaterialBindingAPI"]) {
            uniform token elementType = "face"
            uniform token familyName = "materialBind"
            int[] indices = [1]
            rel material:binding = </Paint>
        }
    }
    def Cube "Hidden" {
        token visibility = "invisible"
    }
    def PointInstancer "Boxes" {
        rel prototypes = [</Boxes/Box>]
        int[] protoIndices = [0, 0]
        point3f[] positions = [(0, 0, 10), (0, 0, 20)]
        def Cube "Box" {}
    }
    def Material "Paper" {
        token outputs:surface.connect = </Paper/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor.connect = </Paper/Image.outputs:rgb>
            token outputs:surface
        }
        def Shader "Image" {
            asset inputs:file = @wall.png@
            float2 inputs:st.connect = </Paper/Turn.outputs:result>
            float3 outputs:rgb
        }
        def Shader "Turn" {
            float2 inputs:in.connect = </Paper/Reader.outputs:result>
            float2 inputs:scale = (2, 1)
            float inputs:rotation = 90
            float2 outputs:result
        }
        def Shader "Reader" {
            string inputs:varname = "map"
            float2 outputs:result
        }
    }
    def Material "Paint" {
        token outputs:surface.connect = </Paint/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor = (0, 0.5, 0)
            token outputs:surface
        }
    }""")
    UsdUtils.CreateNewUsdzPackage(str(tmp_path / "a.usda"), str(tmp_path / "a.usdz"))
    for name in ("a.usda", "a.usdz"):
        scan = read_scan(tmp_path / name)
        assert scan.colors[:6].tolist() == [[255, 0, 0]] * 2 + [[0, 0, 255]] + [[0, 188, 0]] * 3
        assert set(scan.points[6:, 2]) == {9, 11, 19, 21} and len(scan.faces) == 26
        assert (scan.up, scan.units, scan.notes) == ("z", "cm", ())
        (tmp_path / "wall.png").unlink(missing_ok=True)


def test_usd_vertex_colours_under_the_name_that_the_material_reads(tmp_path):
    (tmp_path / "a.usda").write_text("""#usda 1.0
    def Mesh "Wall" {
        point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
        int[] faceVertexCounts = [3]
        int[] faceVertexIndices = [0, 1, 2]
        color4f[] primvars:Col = [(1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1)] (interpolation = "vertex")
        rel material:binding = </Paint>
    }
    def Material "Paint" {
        token outputs:surface.connect = </Paint/Surface.outputs:surface>
        def Shader "Surface" {
            color3f inputs:diffuseColor.connect = </Paint/Reader.outputs:result>
            token outputs:surface
        }
        def Shader "Reader" {
            string inputs:varname = "Col"
            float3 outputs:result
        }
    }""")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.usda").colors, 255 * np.eye(3))


@pytest.mark.parametrize("height", ["Z", "Elev.", "Altitude (m)", "Height"])
def test_a_northing_before_the_easting_is_still_y(height, tmp_path):
    write_lines(tmp_path / "a.csv", [f"Northing,Easting,{height}", *rows("{y},{x},{z}")])
    np.testing.assert_array_equal(read_scan(tmp_path / "a.csv").points, POINTS)
