"""The whole localizer, in the rendered town and on images that show nothing."""

import csv
import math

import cv2
import numpy as np
import pytest

from vislocal_ros import Localizer, State, VislocalError, build_map
from vislocal_ros.simulation import Renderer, Town, drive, record


@pytest.fixture(scope="module")
def town_localizer(town_map):
    return Localizer(town_map)


@pytest.fixture
def localizer(town_localizer):
    town_localizer.reset()
    return town_localizer


def truths(recordings, name):
    with (recordings / f"{name}.csv").open() as file:
        return [(recordings / name / row["frame"], row) for row in csv.DictReader(file)]


def test_it_follows_the_town_at_night_through_the_crossing(localizer, town_recordings):
    frames, errors, within = truths(town_recordings, "night"), [], []
    for file, truth in frames:
        estimate = localizer.localize(file, float(truth["stamp"]))
        if estimate.state is State.TRACKING:
            pose = estimate.pose
            turn = math.remainder(pose.yaw - float(truth["yaw"]), math.tau)
            error = np.array([pose.x - float(truth["x"]), pose.y - float(truth["y"]), turn])
            errors.append(math.hypot(*error[:2]))
            # 7.81 is the 95% point of chi-squared with three degrees of freedom.
            within.append(error @ np.linalg.solve(estimate.covariance, error) < 7.81)
    assert len(errors) > 0.9 * len(frames)
    assert np.median(errors) < 0.8  # The drive is 0.5 m beside the taught line.
    assert max(errors) < 3.5
    assert np.mean(within) > 0.9


def test_a_file_its_bytes_and_its_pixels_give_one_estimate(localizer, town_recordings):
    file = truths(town_recordings, "day")[40][0]
    for image in (file, str(file), file.read_bytes(), cv2.imread(str(file))):
        localizer.reset()
        estimate = localizer.localize(image, 1.0)
        assert (estimate.state, estimate.match) == (State.TRACKING, file.name)


def test_single_shot_does_not_depend_on_earlier_images(town_map, town_recordings):
    files = [file for file, _ in truths(town_recordings, "night")[::40]]
    localizer = Localizer(town_map, single_shot=True)
    forwards = [localizer.localize(file, 0.0) for file in files]
    backwards = [localizer.localize(file, 0.0) for file in files[::-1]][::-1]
    assert [(e.match, e.confidence) for e in forwards] == [
        (e.match, e.confidence) for e in backwards
    ]


@pytest.mark.parametrize("kind", ["black", "white", "noise", "coarse noise"])
def test_an_image_of_nothing_ends_tracking_at_once(localizer, town_recordings, kind):
    for file, truth in truths(town_recordings, "day")[20:30]:
        before = localizer.localize(file, float(truth["stamp"]))
    assert before.state is State.TRACKING
    random = np.random.default_rng(0)
    low, high = {"black": (0, 0), "white": (255, 255)}.get(kind, (0, 255))
    shape = (30, 40, 3) if kind == "coarse noise" else (480, 640, 3)
    states = [
        localizer.localize(random.integers(low, high, shape, np.uint8, True), 3 + step / 10).state
        for step in range(15)
    ]
    assert State.TRACKING not in states
    assert states[-1] is State.LOST


def test_empty_frames_in_the_teach_run_do_not_vouch_for_a_covered_lens(street, fast, tmp_path):
    random = np.random.default_rng(0)
    kinds = {
        "000005black": lambda: np.zeros((240, 320)),
        "000010noise": lambda: random.normal(20, 8, (240, 320)).clip(0, 255),
        "000015glow": lambda: np.tile(np.linspace(5, 40, 320), (240, 1)),
    }
    (tmp_path / "teach").mkdir()
    for file in (street / "day").iterdir():
        (tmp_path / "teach" / file.name).symlink_to(file)
    for name, make in kinds.items():
        cv2.imwrite(str(tmp_path / "teach" / f"{name}.png"), make().astype(np.uint8))
    localizer = Localizer(build_map(tmp_path / "teach", tmp_path / "map", config=fast))
    for make in kinds.values():
        assert localizer.localize(make().astype(np.uint8), 0.0).state is State.LOST


def test_a_black_first_frame_does_not_cost_the_first_fix(localizer, town_recordings):
    file = truths(town_recordings, "night")[100][0]
    alone = localizer.localize(file, 0.1).confidence
    localizer.reset()
    localizer.localize(np.zeros((480, 640), np.uint8), 0.0)
    assert localizer.localize(file, 0.1).confidence == pytest.approx(alone)


def test_a_stop_that_fills_most_of_the_teach_run_is_one_place(street, fast, tmp_path):
    files, random = sorted((street / "day").iterdir()), np.random.default_rng(0)
    (tmp_path / "teach").mkdir()
    for number, file in enumerate(files[:12] + [files[12]] * 300 + files[13:]):
        noisy = cv2.imread(str(file)) + random.normal(0, 2, (240, 320, 1))
        cv2.imwrite(str(tmp_path / "teach" / f"{number}.bmp"), noisy.clip(0, 255).astype(np.uint8))
    assert len(build_map(tmp_path / "teach", tmp_path / "map", config=fast).places) < 2 * len(files)


def test_a_route_taught_slowly_and_with_a_stop_is_tracked(tmp_path):
    town = Town()
    poses = drive(town, step_m=0.25)[:160]
    taught = poses[:80] + [poses[80]] * 40 + poses[80:]
    record(tmp_path / "teach", Renderer(town, "day", size=(320, 240)), taught)
    map = build_map(tmp_path / "teach", tmp_path / "map")
    assert len(map.keyframes) == 200
    assert len(set(map.places.of_keyframe[80:121])) == 1

    localizer, winter = Localizer(map), Renderer(town, "winter", visit=2, size=(320, 240))
    errors = []
    for step, pose in enumerate(poses[10:150:2]):
        estimate = localizer.localize(winter.render(pose).image, step / 10)
        if estimate.state is State.TRACKING:
            match = taught[map.keyframes.names.index(estimate.match)]
            errors.append(math.dist((match.x, match.y), (pose.x, pose.y)))
    assert len(errors) > 0.7 * 70
    assert max(errors) < 2.5


@pytest.mark.parametrize(
    ("image", "stamp", "cause"),
    [(None, 0.0, "NumPy array"), (np.zeros((9, 9), np.uint8), math.nan, "stamp")],
)
def test_bad_arguments_raise_our_error(localizer, image, stamp, cause):
    with pytest.raises(VislocalError, match=cause):
        localizer.localize(image, stamp)
