import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from scan_files import COLORS, POINTS, TRIANGLES

from sceneseg import SceneSegError
from sceneseg.io.read import as_scan

TABLE = torch.tensor(np.hstack([POINTS, COLORS / 255]))
SOURCES = {
    "pair": lambda: (POINTS, COLORS),
    "pair of lists": lambda: [POINTS.tolist(), (COLORS / 255).tolist()],
    "pair of images": lambda: (POINTS.reshape(6, 10, 3), COLORS.reshape(6, 10, 3)),
    "pair of tensors": lambda: (TABLE[:, :3], TABLE[:, 3:].half()),
    "tensor with a gradient": lambda: TABLE.clone().requires_grad_(),
    "batch of one": lambda: TABLE[None],
    "trimesh cloud": lambda: trimesh.PointCloud(POINTS, COLORS),
    "trimesh mesh": lambda: trimesh.Trimesh(POINTS, TRIANGLES, vertex_colors=COLORS, process=False),
    "trimesh scene": lambda: trimesh.Scene(trimesh.PointCloud(POINTS - 1, COLORS)).apply_translation([1, 1, 1]),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_object_gives_the_same_rows(name):
    scan = as_scan(SOURCES[name]())
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-9)
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert (scan.faces is not None) == (name == "trimesh mesh")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_tensor_on_a_gpu():
    np.testing.assert_array_equal(as_scan(TABLE.cuda()).points, POINTS)


def test_a_textured_trimesh():
    visual = trimesh.visual.TextureVisuals(
        [[0.5, 0.9]] * 3, image=Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]]))
    )
    assert as_scan(trimesh.Trimesh(POINTS[:3], [[0, 1, 2]], visual=visual)).colors.tolist() == [[255, 0, 0]] * 3
    assert as_scan(trimesh.Trimesh(POINTS[:3], [[0, 1, 2]])).colors is None


def test_a_pair_must_match():
    with pytest.raises(SceneSegError, match="as many rows"):
        as_scan((POINTS, COLORS[1:]))
    with pytest.raises(SceneSegError, match="not 3 arrays"):
        as_scan((POINTS, COLORS, POINTS / 5))


def test_open3d(tmp_path):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    vectors = o3d.utility.Vector3dVector
    cloud = o3d.geometry.PointCloud(vectors(POINTS))
    mesh = o3d.geometry.TriangleMesh(vectors(POINTS), o3d.utility.Vector3iVector(TRIANGLES))
    cloud.colors = mesh.vertex_colors = vectors(COLORS / 255)
    for source in (
        cloud,
        mesh,
        o3d.t.geometry.PointCloud.from_legacy(cloud),
        o3d.t.geometry.TriangleMesh.from_legacy(mesh),
    ):
        np.testing.assert_allclose(as_scan(source).points, POINTS, atol=1e-6)
        np.testing.assert_array_equal(as_scan(source).colors, COLORS)
    assert as_scan(mesh).faces.tolist() == TRIANGLES
    Image.fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]])).save(tmp_path / "a.png")
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0.5 0.9\nusemtl a\nf 1/1 2/1 3/1\n")
    assert as_scan(o3d.io.read_triangle_mesh(str(tmp_path / "a.obj"))).colors.tolist() == [[255, 0, 0]] * 3
