"""The working copy: thinning, neighbours, normals and superpoints."""

import json
from dataclasses import replace

import numpy as np
import pytest
from box_rooms import FURNITURE, IDENTITY, box_mesh, box_room, building
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from sceneseg.core.errors import SceneSegError
from sceneseg.core.scan import Scan, Texture
from sceneseg.geometry import prepare
from sceneseg.geometry.cells import thin
from sceneseg.geometry.neighbours import COUNT, find_neighbours
from sceneseg.geometry.prepare import prepare_surface, with_normals
from sceneseg.geometry.rows import valid_rows
from sceneseg.geometry.segmentator import mesh_normals, segment_mesh
from sceneseg.io.read import read_scan

ROOM = box_room()


def prepared(scan, spacing=0.02, **options):
    return prepare_surface(scan, IDENTITY, spacing=spacing, **options)


def assert_same(a, b):
    for name in ("xyz", "rgb", "normals", "superpoints"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


@given(st.integers(0, 1000))
def test_thinning_keeps_one_point_inside_each_cell(seed):
    xyz = np.random.default_rng(seed).normal(0, 0.05, (500, 3)).astype(np.float32)
    cells, (thinned,) = thin(xyz, 0.02)
    assert np.abs(thinned[cells] - xyz).max() <= 0.01 + 1e-6
    np.testing.assert_array_equal(thin(thinned, 0.02)[0], np.arange(len(thinned)))


@pytest.mark.parametrize("spread", [0.05, 0.2])
def test_neighbours_are_the_nearest(spread):
    _, (xyz,) = thin(
        np.random.default_rng(0).uniform(0, [4 * spread, 4 * spread, spread], (1500, 3)).astype("f4"), 0.02
    )
    found = np.linalg.norm(xyz[find_neighbours(xyz, 0.02).indices] - xyz[:, None], axis=2)
    np.testing.assert_allclose(found, KDTree(xyz).query(xyz, COUNT + 1)[0][:, 1:], atol=1e-5)


def test_order_duplicates_strays_and_stored_normals_change_nothing():
    clean, rows = prepared(ROOM.scan)
    order = np.random.default_rng(1).permutation(np.r_[: len(rows), :3000])
    points = np.vstack([ROOM.points[order], [[np.nan, 0, 0], [9e4, 0, 0], [0, np.inf, 0], [1e300, 0, 0]]])
    colors = np.vstack([ROOM.colors[order], np.zeros((4, 3), np.uint8)])
    messy, messy_rows = prepared(Scan(points, colors, normals=np.full(points.shape, np.nan, np.float32)))
    assert_same(messy, clean)
    np.testing.assert_array_equal(messy_rows, [*rows[order], -1, -1, -1, -1])


def test_missing_returns_at_zero_are_strays_in_survey_coordinates():
    points = np.vstack([ROOM.points + np.array([5e5, 4e6, 90]), np.zeros((20_000, 3))])
    np.testing.assert_array_equal(valid_rows(points), np.arange(len(points)) < len(ROOM.points))


@pytest.mark.parametrize("room", [ROOM, box_room(ceiling=True), box_room(spacing=0.06), building()[0]])
def test_normals_face_free_space(room):
    surface, rows = prepared(room.scan)
    np.testing.assert_allclose(np.linalg.norm(surface.normals, axis=1), 1, atol=1e-4)
    agree = np.vecdot(surface.normals[rows], room.normals) > 0.5
    assert agree.mean() > 0.96
    for number in np.unique(room.instance):
        assert agree[room.instance == number].mean() > 0.8


def test_an_object_on_open_ground_faces_outward():
    near = (np.abs(ROOM.points[:, :2] - [2.7, 0.8]) < 0.7).all(1)
    surface, rows = prepared(Scan(ROOM.points[near]))
    assert np.mean(np.vecdot(surface.normals[rows], ROOM.normals[near])[ROOM.instance[near] == 1] > 0) > 0.95


def test_superpoints_are_compact_and_separate_objects_even_by_colour_alone():
    surface, rows = prepared(ROOM.scan)
    assert surface.sizes.min() > 0
    assert np.quantile(np.linalg.norm(surface.xyz - surface.centers[surface.superpoints], axis=1), 0.99) < 0.35
    labels = surface.superpoints[rows]
    for number in range(len(FURNITURE)):
        truth = ROOM.instance == number
        best = (np.bincount(labels, truth) > np.bincount(labels) / 2)[labels]
        assert (best & truth).sum() / (best | truth).sum() > 0.9


@pytest.mark.parametrize("spacing", [0.02, None])
def test_the_number_of_superpoints_hardly_follows_density(spacing):
    dense, sparse = (len(prepared(box_room(spacing=gap).scan, spacing)[0].sizes) for gap in (0.012, 0.024))
    assert 0.5 < dense / sparse < 2


def test_flat_colour_is_no_colour_and_intensity_shades():
    scan = Scan(ROOM.points, np.full_like(ROOM.colors, 128), intensity=ROOM.points[:, 2].astype(np.float32) - 2000)
    surface, _ = prepared(scan)
    assert surface.rgb is None
    assert np.corrcoef(surface.shade, surface.xyz[:, 2])[0, 1] > 0.99
    np.testing.assert_array_equal(surface.superpoints, prepared(Scan(ROOM.points))[0].superpoints)


def test_a_coarse_mesh_is_filled_and_painted_from_its_texture_whatever_its_winding():
    vertices, faces = box_mesh((0, 0, 0), (2, 1.5, 1))
    stripes = np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)
    texture = Texture((stripes,), np.zeros(12, int), (vertices[faces][..., :2] / [2, 1.5]).astype(np.float32))
    surface, rows = prepared(Scan(vertices, np.full((8, 3), 9, np.uint8), faces, texture=texture))
    assert np.abs(surface.xyz[rows] - vertices).max() < 0.02
    assert KDTree(surface.xyz).query(np.random.default_rng(0).uniform(0, [2, 1.5, 0], (500, 3)))[0].max() < 0.03
    assert np.mean((surface.rgb[:, 0] > 128) == (surface.xyz[:, 0] < 1)) > 0.98
    flipped, _ = prepared(Scan(vertices, None, faces[:, ::-1]))
    for inward in (surface, flipped):
        assert np.mean(np.vecdot(inward.normals, [1, 0.75, 0.5] - inward.xyz) > 0) > 0.99


def test_without_thinning_every_row_is_kept_and_normals_can_wait():
    given = np.random.default_rng(0).choice([-5, 7, 10**12], len(ROOM.points))
    bare, rows = prepared(ROOM.scan, None, superpoints=given, normals=False)
    np.testing.assert_array_equal(bare.xyz, ROOM.points.astype(np.float32))
    np.testing.assert_array_equal(rows, np.arange(len(rows)))
    np.testing.assert_array_equal(bare.superpoints, np.unique(given, return_inverse=True)[1])
    assert not bare.normals.any()
    assert_same(with_normals(bare), prepared(ROOM.scan, None, superpoints=given)[0])


def plain_segmentator(xyz, faces):
    """The method as described, with nothing done for speed."""
    normals, edges = mesh_normals(xyz, faces), faces[:, [0, 1, 0, 2, 2, 1]].reshape(-1, 2)
    a, b = edges.T
    weights = 1 - (normals[a] * normals[b]).sum(1)
    weights = np.where((normals[b] * (xyz[b] - xyz[a])).sum(1) > 0, weights**2, weights)
    labels, limits, order = np.arange(len(xyz)), np.full(len(xyz), 0.01), np.argsort(weights, kind="stable")
    for small_only in (False, True):
        for (first, second), weight in zip((labels[edge] for edge in edges[order]), weights[order], strict=True):
            sizes = (labels == first).sum(), (labels == second).sum()
            if first != second and (min(sizes) < 20 if small_only else weight <= min(limits[[first, second]])):
                labels[labels == second], limits[first] = first, weight + 0.01 / sum(sizes)
    return labels


def test_mesh_superpoints_follow_the_plain_method():
    x, y = np.indices((24, 24)).reshape(2, -1)
    heights = np.abs(x % 12 - 6) + 3.0 * (y > 11) + np.random.default_rng(0).normal(0, 0.05, len(x))
    xyz, corner = 0.03 * np.column_stack([x, y, heights]).astype(np.float32), np.flatnonzero((x < 23) & (y < 23))
    faces = np.vstack([corner[:, None] + [0, 24, 1], corner[:, None] + [1, 24, 25]])
    ours, plain = segment_mesh(xyz, faces), plain_segmentator(xyz, faces)
    assert len(set(ours)) == len(set(plain)) == len(set(zip(ours, plain, strict=True))) > 4


def test_a_real_mesh(shared_data):
    folder = shared_data / "native/scannet/scans/scene0000_00"
    scan = read_scan(folder / "scene0000_00_vh_clean_2.ply")
    stored = np.array(json.loads(next(folder.glob("*.segs.json")).read_text())["segIndices"])
    ours = prepared(scan, None, normals=False)[0].superpoints
    pairs, counts = np.unique(ours.astype(np.int64) << 32 | stored, return_counts=True)
    assert abs(ours.max() + 1 - len(set(stored))) <= 3
    assert np.maximum.reduceat(counts, np.unique(pairs >> 32, return_index=True)[1]).sum() > 0.99 * len(ours)
    surface, rows = prepared(scan)
    assert (
        np.mean(np.vecdot(surface.normals[rows], mesh_normals(scan.points.astype(np.float32), scan.faces)) > 0) > 0.94
    )


@pytest.mark.parametrize("spacing", [0.02, None])
@given(count=st.integers(1, 40), shape=st.tuples(*[st.sampled_from([0, 1e-6, 0.1, 30])] * 3), meshed=st.booleans())
def test_any_handful_of_points_gives_a_valid_surface(spacing, count, shape, meshed):
    random = np.random.default_rng(count)
    points = random.random((count, 3)) * shape
    surface, rows = prepared(
        Scan(points / 30, None, random.integers(0, count, (5, 3))) if meshed else Scan(points), spacing
    )
    np.testing.assert_allclose(np.linalg.norm(surface.normals, axis=1), 1, atol=1e-3)
    assert surface.sizes.min() > 0 and rows.min() >= 0 and surface.spacing > 0


def test_limits_are_refused_by_name(monkeypatch, tmp_path):
    source = tmp_path / "site.ply"
    vertices, faces = box_mesh((0, 0, 0), (900, 900, 900))
    with pytest.raises(SceneSegError, match=r"site\.ply has .* square metres of faces, and the limit is 6,000"):
        prepared(Scan(vertices, None, faces, source=source))
    with pytest.raises(SceneSegError, match="more than 10 km"):
        prepared(Scan(vertices * 100))
    with pytest.raises(SceneSegError, match="no point with finite"):
        prepared(Scan(np.full((3, 3), np.nan)))
    monkeypatch.setattr(prepare, "MAX_WORKING_POINTS", 1000)
    with pytest.raises(SceneSegError, match="limit is 1,000"):
        prepared(replace(ROOM.scan, source=source))
