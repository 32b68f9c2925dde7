"""One small cloud, written in every format by other code than ours."""

import gzip
import struct

import numpy as np
from gltf_files import Glb, linear

_random = np.random.default_rng(0)
POINTS = np.round(_random.random((60, 3)) * [4, 3, 2.5] - [1, 0.5, 0], 3)
COLORS = (_random.integers(20, 200, (60, 1)) + _random.integers(0, 50, (60, 3))).astype(np.uint8)
POLYGONS = [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9, 10, 11]]
TRIANGLES = [[0, 1, 2], [3, 4, 5], [3, 5, 6], [7, 8, 9], [7, 9, 10], [7, 10, 11]]
PACKED = COLORS.astype(np.uint32) @ np.uint32([1 << 16, 1 << 8, 1])


def rows(template="{x} {y} {z} {r} {g} {b}"):
    return [template.format(i=i, **dict(zip("xyzrgb", [*p, *c], strict=True))) for i, (p, c) in enumerate(ROWS)]


ROWS = list(zip(POINTS.tolist(), COLORS.tolist(), strict=True))


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n", "utf-8")


def ply(path, form="binary_little_endian", polygons=POLYGONS):
    header = ["ply", f"format {form} 1.0", f"element vertex {len(POINTS)}"]
    header += [f"property double {axis}" for axis in "xyz"] + [f"property uchar {c}" for c in ("red", "green", "blue")]
    header += [f"element face {len(polygons)}", "property list uchar int vertex_indices", "end_header"]
    if form == "ascii":
        return write_lines(path, header + rows() + [" ".join(map(str, [len(p), *p])) for p in polygons])
    order = ">" if "big" in form else "<"
    body = [struct.pack(f"{order}3d3B", *p, *c) for p, c in ROWS]
    body += [struct.pack(f"{order}B{len(p)}i", len(p), *p) for p in polygons]
    path.write_bytes("\n".join(header).encode() + b"\n" + b"".join(body))


def pcd(path, encoding):
    from pypcd4 import Encoding, PointCloud

    cloud = PointCloud.from_points([*POINTS.T, PACKED], ("X", "Y", "Z", "rgba"), [np.float64] * 3 + [np.uint32])
    cloud.save(path, Encoding(encoding))


def las(path):
    import laspy

    data = laspy.LasData(laspy.LasHeader(version="1.2", point_format=2))
    data.header.scales = [0.001] * 3
    data.x, data.y, data.z = POINTS.T
    data.red, data.green, data.blue = COLORS.T.astype(np.uint16) * 256
    data.write(path)


def e57(path):
    """Two scans, the second from a station that is turned a quarter about z and moved."""
    import pye57

    shift, turn = np.array([1.0, 2.0, 0.5]), np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    poses = [{}, {"rotation": np.array([1, 0, 0, 1]) / np.sqrt(2), "translation": shift}]
    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    with pye57.E57(str(path), "w") as file:
        for points, colors, pose in zip(
            [POINTS[:30], (POINTS[30:] - shift) @ turn], np.split(COLORS, 2), poses, strict=True
        ):
            file.write_scan_raw(dict(zip(names, [*points.T, *colors.T], strict=True)), **pose)


def ptx(path):
    """Two scans, posed as in `e57`."""
    moved = [f"{y - 2:.3f} {1 - x:.3f} {z - 0.5:.3f} 0.5 {r} {g} {b}" for (x, y, z), (r, g, b) in ROWS[30:]]
    first = ["6", "5", "0 0 0", "1 0 0", "0 1 0", "0 0 1", "1 0 0 0", "0 1 0 0", "0 0 1 0", "0 0 0 1"]
    second = ["6", "5", "1 2 0.5", "0 1 0", "-1 0 0", "0 0 1", "0 1 0 0", "-1 0 0 0", "0 0 1 0", "1 2 0.5 1"]
    write_lines(path, first + rows("{x} {y} {z} 0.5 {r} {g} {b}")[:30] + second + moved)


def obj(path):
    vertices = [f"v {x} {y} {z} {r / 255:.4f} {g / 255:.4f} {b / 255:.4f}" for (x, y, z), (r, g, b) in ROWS]
    write_lines(path, vertices + ["f " + " ".join(f"{i + 1}//1" for i in polygon) for polygon in POLYGONS])


def glb(path):
    import trimesh

    scene, shift = trimesh.Scene(), np.array([1.0, 2.0, 3.0])
    mesh = trimesh.Trimesh(POINTS - shift, TRIANGLES, vertex_colors=COLORS, process=False)
    scene.add_geometry(mesh, transform=trimesh.transformations.translation_matrix(shift))
    path.write_bytes(scene.export(file_type="glb"))


def draco(path, points=POINTS, colors=COLORS, faces=TRIANGLES):
    file = Glb()
    file.mesh(file.draco(points, colors, faces and np.uint32(faces)))
    return file.save(path)


def meshopt(path, points=POINTS, colors=COLORS, faces=TRIANGLES):
    file = Glb()
    attributes = {"POSITION": file.meshopt(points.astype("f4")), "COLOR_0": file.meshopt(linear(colors))}
    indices = {"indices": file.meshopt(np.uint32(faces).ravel(), "TRIANGLES")} if faces else {"mode": 0}
    file.mesh({"attributes": attributes} | indices)
    return file.save(path)


# Of every splat that is written, but that the last is nearly transparent. The quaternion is w, x, y, z.
OPACITY, SCALES, TURN = 0.8, np.array([0.01, 0.02, 0.004]), np.array([0.1, 0.7, -0.5, 0.5])


def _alphas(count):
    return np.uint8([255 * OPACITY] * (count - 1) + [2])


def splat(path, points=POINTS, colors=COLORS):
    floats = np.hstack([points, np.tile(SCALES, (len(points), 1))]).astype("<f4").view(np.uint8)
    turns = np.tile(TURN * 128 + 128, (len(points), 1)).round().astype(np.uint8)
    np.column_stack([floats, colors, _alphas(len(points)), turns]).tofile(path)
    return path


def spz(path, points=POINTS, colors=COLORS, version=3):
    count, (w, x, y, z) = len(points), TURN
    positions = (points * 4096).round().astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :3]
    harmonics = (colors / 255 - 0.5) * 2 * np.sqrt(np.pi)
    smallest = [int(part < 0) << 9 | round(abs(part) * np.sqrt(2) * 511) for part in (y, z, w)]  # x is the largest
    turn = struct.pack("<I", smallest[0] << 20 | smallest[1] << 10 | smallest[2])
    streams = [
        positions.tobytes(),
        _alphas(count).tobytes(),
        np.uint8((harmonics * 0.15 * 255 + 127.5).round()).tobytes(),
        np.uint8(((np.log(SCALES) + 10) * 16).round()).tobytes() * count,
        (turn if version > 2 else bytes(round(part * 127.5 + 127.5) for part in (x, y, z))) * count,
    ]
    header = struct.pack("<4sIIBBBB", b"NGSP", version, count, 0, 12, 0, 5 * (version == 4))
    if version < 4:
        path.write_bytes(gzip.compress(header + b"".join(streams)))
        return path
    import zstandard

    packed = [zstandard.compress(stream) for stream in streams]
    table = b"".join(struct.pack("<2Q", len(a), len(b)) for a, b in zip(packed, streams, strict=True))
    path.write_bytes(header + struct.pack("<I12x", 32) + table + b"".join(packed))
    return path


def usdz(path, points=POINTS, colors=COLORS, polygons=POLYGONS):
    from pxr import Usd, UsdGeom, UsdUtils

    stage, shift = Usd.Stage.CreateInMemory(), (1.0, 2.0, 3.0)
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.Xform.Define(stage, "/Room").AddTranslateOp().Set(shift)
    shape = (UsdGeom.Mesh if polygons else UsdGeom.Points).Define(stage, "/Room/Scan")
    shape.CreatePointsAttr((points - shift).astype("f4"))
    shape.CreateDisplayColorPrimvar("vertex").Set(linear(colors))
    if polygons:
        shape.CreateFaceVertexCountsAttr([len(polygon) for polygon in polygons])
        shape.CreateFaceVertexIndicesAttr([corner for polygon in polygons for corner in polygon])
    stage.Export(layer := str(path.with_name("layer.usdc")))
    UsdUtils.CreateNewUsdzPackage(layer, str(path))
    return path


def colmap_points(path):
    parts = [struct.pack("<Q3d3BdQ", 900 - i, *p, *c, 0.5, i % 3) + bytes(8 * (i % 3)) for i, (p, c) in enumerate(ROWS)]
    path.write_bytes(struct.pack("<Q", len(ROWS)) + b"".join(parts))


WRITERS = {
    "little.ply": ply,
    "big.PLY": lambda path: ply(path, "binary_big_endian"),
    "ascii.ply": lambda path: ply(path, "ascii"),
    "ascii.pcd": lambda path: pcd(path, "ascii"),
    "binary.pcd": lambda path: pcd(path, "binary"),
    "compressed.pcd": lambda path: pcd(path, "binary_compressed"),
    "cloud.las": las,
    "cloud.laz": las,
    "stations.e57": e57,
    "stations.ptx": ptx,
    "mesh.obj": obj,
    "mesh.glb": glb,
    "meshopt.glb": meshopt,
    "mesh.usdz": usdz,
    "cloud.splat": splat,
    "points3D.bin": colmap_points,
    "plain.xyz": lambda path: write_lines(path, rows()),
    "leica.pts": lambda path: write_lines(path, ["60", *rows("{x} {y} {z} -{i} {r} {g} {b}")]),
    "sheet.csv": lambda path: write_lines(
        path, ["X;Y;Z;R;G;B", *(r.replace(".", ",") for r in rows("{x};{y};{z};{r};{g};{b}"))]
    ),
    "table.npy": lambda path: np.save(path, np.hstack([POINTS, COLORS / 255])),
    "named.npz": lambda path: np.savez_compressed(path, xyz=POINTS, rgb=COLORS.astype(np.uint16) * 257),
    "rows.bin": lambda path: np.hstack([POINTS, COLORS]).astype("<f4").tofile(path),
}
