"""The shipped frame network on scans that it was not fitted on: right, or a question."""

import numpy as np
import pytest
from box_rooms import box_room
from scipy.spatial.transform import Rotation

from sceneseg import analyze
from sceneseg.core.errors import SceneSegError
from sceneseg.core.frame import METRES, metres_in
from sceneseg.core.scan import Scan
from sceneseg.datasets.synthetic import spaces
from sceneseg.datasets.synthetic.dice import Dice
from sceneseg.geometry import canonical
from sceneseg.geometry.axes import sketch
from sceneseg.geometry.canonical import find_frame
from sceneseg.geometry.cues import describe
from sceneseg.geometry.guesses import Guess
from sceneseg.geometry.rows import valid_rows
from sceneseg.geometry.units import rank_scales
from sceneseg.io.read import read_scan
from sceneseg.pipeline.frame import check_frames
from sceneseg.training.frame import fit, losses, make_example

SEED = 10**6  # far from those of training
Z, Y = np.eye(3)[2], np.eye(3)[1]


@pytest.fixture(scope="module")
def rooms():
    return [spaces.Interior.quick(SEED + number) for number in range(3)]


@pytest.fixture(scope="module")
def points(rooms):
    return rooms[0].points.astype(np.float64)


@pytest.mark.parametrize("number", range(3))
def test_photogrammetry_gets_an_estimate_that_says_so(rooms, number):
    turn, scale = Rotation.random(None, number).as_matrix(), (0.13, 0.55, 4.2)[number]
    frame = find_frame(Scan(rooms[number].points @ turn / scale))
    assert frame.rotation[2] @ turn[2] > np.cos(np.radians(1))
    assert frame.scale == pytest.approx(scale, rel=0.2)
    assert frame.estimated and "estimated" in frame.assumed and "--units" in frame.notes[0]


@pytest.mark.parametrize("units", METRES)
def test_every_unit_is_told_from_the_others(points, units):
    frame = find_frame(Scan(points / METRES[units]))
    assert (frame.scale, frame.estimated, frame.notes) == (METRES[units], False, ())


@pytest.mark.parametrize("space", [spaces.attic, spaces.hall, spaces.stairwell, spaces.building])
@pytest.mark.parametrize("up", [None, "z"])
def test_unusual_spaces_stay_level_and_in_metres(rooms, space, up):
    frame = find_frame(Scan(space(Dice(SEED), rooms).astype(np.float64)), up=up)
    assert (frame.assumed, frame.is_room) == ("z up, metres", True)


@pytest.mark.parametrize("space", [spaces.lone_object, spaces.landscape])
def test_what_is_no_room_is_left_as_it_is_with_a_note(space):
    frames = [find_frame(Scan(space(Dice(SEED + seed), []), up="z", units="m")) for seed in range(10)]
    noted = [frame for frame in frames if not frame.is_room]
    assert len(noted) >= 8  # a closed box may as well be an empty room
    assert all(frame.assumed == "z up, metres" and "no room" in frame.notes[0] for frame in noted)


def test_a_declared_unit_holds_unless_the_line_says_otherwise(points):
    assert find_frame(Scan(points * 1.3, units="m")).assumed == "z up, metres"
    assert find_frame(Scan(points / 0.4, units=0.4)).scale == 0.4
    frame = find_frame(Scan(points * 1000, units="m"))
    assert frame.scale == 0.001 and "the file says metres" in frame.assumed


def guessing(monkeypatch, *guesses):
    listed = [Guess(vertical, units, False, 1.0, chance) for vertical, units, chance in guesses]
    monkeypatch.setattr(canonical, "rank_guesses", lambda *_: listed)


@pytest.mark.parametrize(
    ("guesses", "declared", "message"),
    [
        ([(Y, "m", 0.5), (Z, "m", 0.4)], None, "which way is up is unclear. Give --up y or --up z.$"),
        ([(Z, "ft", 0.6), (Z, "m", 0.4)], None, "size is unclear. Give --units ft if it is 0.7.* m high, --units m if"),
        ([(Z, "ft", 0.9)], "m", "though the file says metres. Give --units ft .* --units m "),
    ],
)
def test_doubt_is_refused_with_the_options_that_settle_it(monkeypatch, guesses, declared, message):
    guessing(monkeypatch, *guesses)
    with pytest.raises(SceneSegError, match=message):
        find_frame(Scan(box_room(spacing=0.08).points, units=declared))


def test_a_sure_guess_is_not_checked(points):
    assert find_frame(Scan(points), check=pytest.fail).scale == 1


@pytest.mark.parametrize("rival", [(-Z, "m"), (Z, "ft")])
def test_the_mask_network_settles_doubt(points, monkeypatch, rival):
    guessing(monkeypatch, (*rival, 0.55), (Z, "m", 0.45))
    assert find_frame(Scan(points), check=check_frames).assumed == "z up, metres"


@pytest.mark.parametrize(("looks", "unitless", "units"), [(0.9, 0.04, "m"), (0.5, 0.04, 0.5), (0.33, 0.7, 0.33)])
def test_a_unit_is_taken_only_where_it_fits(looks, unitless, units):
    log_scales = np.arange(-9, 3, 0.05)
    density = np.exp(-0.5 * ((log_scales - np.log(looks)) / 0.07) ** 2) + 1e-9
    best = rank_scales(density, log_scales, None, unitless)[0]
    assert metres_in(best.units) == pytest.approx(metres_in(units), rel=0.02) and best.estimated == (units != "m")
    assert 0.95 < best.chance <= 1


def test_cues_do_not_depend_on_units(points):
    small, large = (describe(sketch((points - points.mean(0)) * scale), np.eye(3), 200) for scale in (1, 1024))
    np.testing.assert_allclose(small.values, large.values, atol=1e-4)
    assert large.size == pytest.approx(1024 * small.size)


def test_fitting_lowers_both_losses(rooms):
    examples = [example for seed in range(8) if (example := make_example(seed, rooms))]
    before, after = (losses(fit(examples, steps, 8), examples, np.random.default_rng(0)) for steps in (2, 30))
    assert after[0] < before[0] and after[1] < before[1]


def test_what_a_tripod_saw_from_afar_is_kept():
    angles = np.random.default_rng(0).uniform((0, 0.03), (2 * np.pi, 1.2), (50_000, 2))
    floor = 1.5 / np.tan(angles[:, 1:]) * np.c_[np.cos(angles[:, 0]), np.sin(angles[:, 0]), np.zeros(50_000)]
    assert np.abs(floor).max() > 45 and valid_rows(floor).all()


@pytest.mark.parametrize(
    "path",
    [
        "cases/files/attic.ply",
        "cases/files/hall_20x12x8.npy",
        "cases/files/stairwell.npy",
        "wild/laser_office_floor_with_outliers.ply",
    ],
)
def test_real_unusual_spaces(shared_data, path):
    frame = find_frame(read_scan(shared_data / path))
    assert (frame.assumed, frame.is_room) == ("z up, metres", True)


def test_analyze_notes_what_is_no_room_and_leaves_out_what_is_invisible():
    ball = np.random.default_rng(0).normal(size=(3000, 3))
    ball = np.vstack([0.3 * ball / np.linalg.norm(ball, axis=1, keepdims=True), np.zeros((500, 3))])
    scene = analyze(ball)
    assert any("no room" in note for note in scene.notes)
    np.testing.assert_array_equal(scene.working.rows >= 0, np.arange(3500) < 3000)
