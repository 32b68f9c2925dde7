"""Views show patterns that are finer than the working copy."""

from dataclasses import replace

import numpy as np
import pytest

from sceneseg.core.scan import Scan, Texture
from sceneseg.geometry.cameras import Camera
from sceneseg.geometry.detail import detail_of
from sceneseg.geometry.render import make_splats, render
from sceneseg.geometry.working import Preparation, prepare

SQUARE = 0.016  # metres: a chequerboard that 2 cm cells turn grey
CORNERS = np.array([[0, 0, 0], [0.512, 0, 0], [0.512, 0, 0.512], [0, 0, 0.512]])


def chequered(x, z):
    return (255 * ((x // SQUARE + z // SQUARE) % 2)).astype(np.uint8)


def textured():
    x, z = (np.mgrid[:256, :256] + 0.5) * 0.002
    image = np.repeat(chequered(x, z).T[::-1, :, None], 3, 2)
    faces = np.array([[0, 1, 2], [0, 2, 3]])
    texture = Texture((image,), np.zeros(2, int), np.float32(CORNERS[faces][..., [0, 2]] / 0.512))
    return Scan(CORNERS, np.zeros((4, 3), np.uint8), faces, texture=texture)


def dense(colored=True):
    xyz = np.random.default_rng(0).random((60_000, 3)) * [0.512, 0, 0.512]
    grey = chequered(xyz[:, 0], xyz[:, 2])
    tint = np.uint8(400 * xyz[:, 0])
    return Scan(xyz, np.column_stack([grey, grey, tint])) if colored else Scan(xyz, intensity=grey + tint / 10)


def likeness(splats, position):
    """The correlation of a view with the true pattern."""
    camera = Camera.looking_at(np.array(position), np.array([0.256, 0, 0.256]), 0.4, 128)
    view = render(splats, camera)
    x, _, z = camera.unproject(np.where(view.points >= 0, view.depth, 0)).T
    return np.corrcoef(view.image()[view.points >= 0].mean(1), chequered(x, z))[0, 1]


@pytest.mark.parametrize("scan", [textured(), dense(), dense(colored=False)], ids=["texture", "colour", "intensity"])
@pytest.mark.parametrize("position", [(0.256, -0.6, 0.256), (0.5, 0.5, 0.4)])
def test_a_fine_pattern_shows(scan, position):
    working = prepare(scan, Preparation("z", "m", False, 0.02))
    assert abs(likeness(make_splats(working.surface), position)) < 0.4
    assert likeness(make_splats(working.surface, detail_of(working)), position) > 0.75


def test_faces_that_the_discs_leave_out_stay_out():
    colors = np.repeat(np.uint8([[255, 0, 0], [0, 0, 255]]), 4, 0)
    faces = np.array([[0, 1, 2], [0, 2, 3], [4, 5, 6], [4, 6, 7]])
    scan = Scan(np.vstack([CORNERS, CORNERS + np.array([0, 1, 0])]), colors, faces)
    working = prepare(scan, Preparation("z", "m", False, 0.02))
    splats = make_splats(working.surface, detail_of(working))
    camera = Camera.looking_at(np.array([0.25, -0.3, 0.25]), np.array([0.25, 1, 0.25]), 0.2, 16)
    assert (render(splats, camera).image() == [255, 0, 0]).all()
    assert (render(splats, camera, see_through=1.2).image() == [0, 0, 255]).all()


def test_a_sparse_cloud_has_no_detail():
    scan = dense()
    assert detail_of(prepare(Scan(scan.points[:300], scan.colors[:300]), Preparation("z", "m", False, 0.02))) is None


@pytest.mark.parametrize(("scan", "metres"), [(textured(), 0.002), (dense(), 0.004)])
def test_the_resolution_is_that_of_the_texels_or_the_points_kept(scan, metres):
    assert detail_of(prepare(scan, Preparation("z", "m", False, 0.02))).resolution == pytest.approx(metres, rel=0.15)


@pytest.mark.parametrize(("width", "sharp"), [(0.001, True), (0.02, False)])
def test_gaussians_are_drawn_as_wide_as_they_are(width, sharp):
    count = len(dense())
    fields = {f"scale_{axis}": np.full(count, np.log(width)) for axis in range(3)}
    scan = replace(dense(), fields=fields | {"opacity": np.ones(count)})
    working = prepare(scan, Preparation("z", "m", False, 0.02))
    assert (likeness(make_splats(working.surface, detail_of(working)), (0.256, -0.6, 0.256)) > 0.7) == sharp
