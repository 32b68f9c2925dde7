import numpy as np
import pytest
from box_rooms import IDENTITY, box_mesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sceneseg.core.frame import Frame
from sceneseg.geometry.boxes import fit_box
from sceneseg.geometry.upright import TURNS


@given(st.floats(0, 360))
def test_a_box_is_in_the_files_axes_and_its_size_in_metres(heading):
    turn = Rotation.from_euler("z", heading, degrees=True).as_matrix()
    frame = Frame(np.array([4e6, 10, 5e5]), TURNS["y"], 0.001)
    box = fit_box(frame.to_file(box_mesh((-1, -0.25, 0), (1, 0.25, 0.8))[0] @ turn.T), frame)
    np.testing.assert_allclose(box.size, [2, 0.5, 0.8], atol=0.06 if abs(heading % 90 - 45) > 43 else 0.01)
    np.testing.assert_allclose(box.center, [4e6, 410, 5e5], atol=1e-3, rtol=0)
    np.testing.assert_allclose(box.axes[2], [0, 1, 0])
    assert abs(box.axes[0] @ (turn[:, 0] @ TURNS["y"])) > 0.9995
    assert np.linalg.det(box.axes) == pytest.approx(1)


@given(st.integers(1, 5000))
def test_every_point_of_a_solid_is_inside(count):
    points = np.random.default_rng(count).random((count, 3)) * count ** (1 / 3) / 30
    box = fit_box(points, IDENTITY)
    np.testing.assert_allclose(np.abs((points - box.center) @ box.axes.T).max(0), box.size / 2, atol=1e-9)


def crate(size, count=4000):
    return np.random.default_rng(0).random((count, 3)) * size


def test_stray_points_neither_stretch_nor_turn_a_box():
    strays = crate([0.05, 0.05, 0.05], 40) + np.repeat([[2, 1.5, 0], [0, 0, 1.6]], 20, 0)
    box = fit_box(np.vstack([crate([1.2, 0.5, 0.8]), strays]), IDENTITY)
    np.testing.assert_allclose(box.size, [1.2, 0.5, 0.8], atol=0.01)


def test_thin_legs_are_no_strays():
    leg = np.linspace(0, 0.7, 30)[:, None] * [0, 0, 1]
    box = fit_box(np.vstack([crate([1.2, 0.6, 0.03]) + np.array([0, 0, 0.7]), leg]), IDENTITY)
    assert box.size[2] == pytest.approx(0.73, abs=0.01)


@pytest.mark.parametrize(("degrees", "expected"), [(1, 0), (-1.5, 0), (8, 8), (40, 40)])
def test_what_stands_nearly_square_to_the_walls_gets_a_square_box(degrees, expected):
    box = fit_box(crate([1.2, 0.5, 0.8]) @ Rotation.from_euler("z", degrees, degrees=True).as_matrix().T, IDENTITY)
    assert np.degrees(np.arctan(box.axes[0, 1] / box.axes[0, 0])) == pytest.approx(expected, abs=expected and 1.5)


def test_an_l_shape_is_boxed_along_its_sides():
    line = np.linspace(0, 2, 50)[:, None]
    np.testing.assert_allclose(fit_box(np.vstack([line * [1, 0, 0], line * [0, 1, 0]]), IDENTITY).size, [2, 2, 0])
