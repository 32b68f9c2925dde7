"""One small cloud, written in every format by other code than ours."""

import struct

import numpy as np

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
    "plain.xyz": lambda path: write_lines(path, rows()),
    "leica.pts": lambda path: write_lines(path, ["60", *rows("{x} {y} {z} -{i} {r} {g} {b}")]),
    "sheet.csv": lambda path: write_lines(
        path, ["X;Y;Z;R;G;B", *(r.replace(".", ",") for r in rows("{x};{y};{z};{r};{g};{b}"))]
    ),
    "table.npy": lambda path: np.save(path, np.hstack([POINTS, COLORS / 255])),
    "named.npz": lambda path: np.savez_compressed(path, xyz=POINTS, rgb=COLORS.astype(np.uint16) * 257),
    "rows.bin": lambda path: np.hstack([POINTS, COLORS]).astype("<f4").tofile(path),
}
