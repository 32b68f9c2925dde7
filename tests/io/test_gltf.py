import base64
import json
import sys

import numpy as np
import pytest
from gltf_files import Glb, linear
from PIL import Image
from scan_files import COLORS, POINTS, TRIANGLES, draco

from sceneseg import SceneSegError, read_scan

SQUARE = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
RED, GREEN, BLUE, WHITE = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
QUARTERS = np.uint8([[RED, GREEN], [BLUE, WHITE]])


@pytest.fixture
def file():
    return Glb()


@pytest.fixture
def read(file, tmp_path):
    return lambda: read_scan(file.save(tmp_path / "a.glb"))


def cloud(file, points=SQUARE, **extra):
    return {"attributes": {"POSITION": file.accessor(points)}, "mode": 0} | extra


def test_draco(tmp_path):
    scan = read_scan(draco(tmp_path / "a.glb"))
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-4)
    np.testing.assert_array_equal(scan.colors, COLORS)
    assert scan.faces.tolist() == TRIANGLES


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = draco(tmp_path / "a.glb")
    monkeypatch.setitem(sys.modules, "DracoPy", None)
    with pytest.raises(SceneSegError, match=r"\[formats\]"):
        read_scan(path)


@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2"])
@pytest.mark.parametrize("normalized", [False, True])
def test_quantised_and_padded_positions(kind, normalized, file, read):
    top = np.iinfo(kind).max
    padded = np.pad(SQUARE * top, ((0, 0), (0, 1))).astype(kind)
    view = file.view(padded.tobytes(), byteStride=padded.strides[0])
    position = file.describe(padded[:, :3], bufferView=view, normalized=normalized)
    file.mesh({"attributes": {"POSITION": position}, "mode": 0}, scale=[2 if normalized else 2 / top] * 3)
    np.testing.assert_allclose(read().points, 2 * SQUARE)


def test_sparse_accessors_and_morph_weights(file, read):
    indices = {"bufferView": file.view(np.uint16([2]).tobytes()), "componentType": 5123}
    sparse = {"count": 1, "indices": indices, "values": {"bufferView": file.view(np.float32([0, 0, 4]).tobytes())}}
    file.mesh(cloud(file, targets=[{"POSITION": file.describe(SQUARE, sparse=sparse)}]), weights=[0.5])
    assert read().points[:, 2].tolist() == [0, 0, 2, 0]


def test_nodes_are_read_in_order_from_the_chosen_scene(file, read):
    one = np.float32([[1, 0, 0]])
    other = file.mesh(cloud(file, 9 * one))
    copies = {
        "EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": file.accessor(np.float32([[0, 0, 5], [0, 0, 6]]))}}
    }
    children = [
        file.mesh(cloud(file, one), translation=[1, 0, 0]),
        file.mesh(cloud(file, one), extensions={"KHR_node_visibility": {"visible": False}}),
        file.mesh(cloud(file, one), cloud(file, mode=1), extensions=copies),
    ]
    parent = file.add("nodes", children=children, rotation=[0, 0, 0.5**0.5, 0.5**0.5])
    last = file.mesh(cloud(file, one), matrix=[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 7, 1])
    file.json |= {"scene": 1, "scenes": [{"nodes": [other]}, {"nodes": [parent, last]}]}
    np.testing.assert_allclose(read().points, [[0, 2, 0], [0, 1, 5], [0, 1, 6], [1, 0, 7]], atol=1e-9)


@pytest.mark.parametrize(("mode", "faces"), [(5, [[0, 1, 2], [1, 3, 2]]), (6, [[1, 2, 0], [2, 3, 0]])])
def test_strips_and_fans(mode, faces, file, read):
    file.mesh(cloud(file, mode=mode))
    assert read().faces.tolist() == faces


@pytest.mark.parametrize(("mode", "count"), [("OPAQUE", 8), ("BLEND", 4), ("MASK", 4)])
def test_a_transparent_material_is_no_surface(mode, count, file, read):
    clear = file.add("materials", alphaMode=mode, pbrMetallicRoughness={"baseColorFactor": [1, 1, 1, 0]})
    file.mesh(cloud(file), cloud(file, material=clear))
    assert len(read()) == count


def test_primitives_that_share_positions_share_rows(file, read):
    attributes = {"POSITION": file.accessor(SQUARE)}
    materials = [
        file.add("materials", pbrMetallicRoughness={"baseColorFactor": [*c, 1]}) for c in ([0.5, 0, 0], [0, 0, 1])
    ]
    faces = np.uint8([[0, 1, 2], [1, 3, 2]])
    file.mesh(*({"attributes": attributes, "indices": file.accessor(faces[i]), "material": i} for i in materials))
    scan = read()
    assert len(scan) == 4 and scan.colors[[0, 3]].tolist() == [[188, 0, 0], BLUE]


@pytest.mark.parametrize("values", [linear(COLORS), np.uint16((linear(COLORS) * 65535).round())])
def test_vertex_colours_are_linear(values, file, read):
    primitive = cloud(file, POINTS.astype("f4"))
    primitive["attributes"]["COLOR_0"] = file.accessor(values, normalized=values.dtype.kind == "u")
    file.mesh(primitive)
    np.testing.assert_array_equal(read().colors, COLORS)


def placed(**transform):
    return {"extensions": {"KHR_texture_transform": transform}}


def base(reference, **extra):
    return {"pbrMetallicRoughness": {"baseColorTexture": reference} | extra}


@pytest.mark.parametrize(
    ("material", "reference", "sampler", "color"),
    [
        (base, {}, {}, RED),
        (base, {"texCoord": 1}, {}, WHITE),
        (base, placed(scale=[3, 1]), {}, GREEN),
        (base, placed(offset=[0, 0.5]), {}, BLUE),
        (base, placed(rotation=np.pi / 2), {}, BLUE),  # to u = 0.25, v = -0.25
        (base, placed(offset=[1, 0]), {"wrapS": 33071}, GREEN),
        (base, placed(offset=[0, 1]), {"wrapT": 33648}, BLUE),
        (lambda it: base(it, baseColorFactor=[0.5, 1, 1, 1]), {}, {}, [188, 0, 0]),
        (lambda it: {"emissiveTexture": it, "emissiveFactor": [1, 1, 1]}, {}, {}, RED),
        (lambda it: {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseTexture": it}}}, {}, {}, RED),
    ],
)
def test_textures(material, reference, sampler, color, file, read):
    number = file.add("materials", **material({"index": file.texture(QUARTERS, **sampler)} | reference))
    primitive = cloud(file, mode=5, material=number)
    primitive["attributes"] |= {f"TEXCOORD_{i}": file.accessor(np.full((4, 2), 0.25 + i / 2, "f4")) for i in (0, 1)}
    file.mesh(primitive)
    assert read().colors.tolist() == [color] * 4


def test_gltf_with_its_parts_in_files_or_uris(file, tmp_path):
    Image.fromarray(QUARTERS).save(tmp_path / "My Wall.PNG")
    file.add("textures", source=file.add("images", uri="my%20wall.png"))
    primitive = cloud(file, mode=5, material=file.add("materials", **base({"index": 0})))
    primitive["attributes"]["TEXCOORD_0"] = file.accessor(np.full((4, 2), 0.25, "f4"))
    file.mesh(primitive)
    path = tmp_path / "a.gltf"
    path.write_text(
        json.dumps(file.json | {"buffers": [{"uri": f"data:;base64,{base64.b64encode(file.data).decode()}"}]})
    )
    assert read_scan(path).colors.tolist() == [RED] * 4
    path.write_text(json.dumps(file.json | {"buffers": [{"uri": "a.bin"}]}))
    with pytest.raises(SceneSegError, match=r"a\.bin.*missing"):
        read_scan(path)


def test_gaussians_follow_their_node(file, read):
    primitive, one = cloud(file, SQUARE[:1]), np.ones((1, 3), "f4")
    values = {
        "OPACITY": np.float32([0.5]),
        "SCALE": one / 10,
        "ROTATION": np.float32([[0, 0, 0, 1]]),
        "SH_DEGREE_0_COEF_0": 0 * one,
    }
    primitive["attributes"] |= {f"KHR_gaussian_splatting:{name}": file.accessor(v) for name, v in values.items()}
    file.mesh(primitive, scale=[2, 2, 2], rotation=[0.6, 0, 0, 0.8])
    shapes = read().gaussians
    np.testing.assert_allclose(
        np.column_stack([shapes.opacity, shapes.scales, shapes.rotations]),
        [[0.5, 0.2, 0.2, 0.2, 0.8, 0.6, 0, 0]],
        atol=1e-6,
    )


def test_what_cannot_be_placed_is_refused(file, read):
    file.mesh(cloud(file), children=[0])
    file.json["scenes"] = [{"nodes": [0]}]
    with pytest.raises(SceneSegError, match="tree"):
        read()
    file.json["extensionsRequired"] = ["ACME_packed_vertices"]
    with pytest.raises(SceneSegError, match="ACME_packed_vertices"):
        read()
