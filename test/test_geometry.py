import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation

from vislocal_ros.geometry import Pose, mean_pose, rotation_between, wrap_angle, yaw_of

angles = st.floats(-3.1, 3.1)
rotations = st.builds(
    lambda *yaw_pitch_roll: Rotation.from_euler("ZYX", yaw_pitch_roll),
    *(angles, st.floats(-1.4, 1.4), angles),
)


def at_origin(rotation):
    return np.r_[0, 0, 0, rotation.as_quat()]


@given(angles)
def test_a_positive_yaw_turns_the_forward_axis_to_the_left(yaw):
    pose = Pose.from_yaw(1, 2, yaw, z=3).as_array()
    assert pose[:3].tolist() == [1, 2, 3]
    forward = Rotation.from_quat(pose[3:]).apply([1, 0, 0])
    assert forward == approx([math.cos(yaw), math.sin(yaw), 0], abs=1e-9)


@given(rotations)
def test_yaw_is_the_heading_of_the_forward_axis_under_any_tilt(rotation):
    x, y, _ = rotation.apply([1, 0, 0])
    assert yaw_of(at_origin(rotation)) == approx(math.atan2(y, x), abs=1e-9)


@given(angles, st.integers(-50, 50))
def test_wrapping_removes_whole_turns(angle, turns):
    assert wrap_angle(np.array(angle + turns * math.tau)) == approx(angle, abs=1e-9)


@given(rotations, rotations, st.sampled_from([-1, 1]))
def test_the_angle_between_poses_ignores_the_sign_of_a_quaternion(first, second, sign):
    angle = rotation_between(at_origin(first), sign * at_origin(second))
    assert angle == approx((first.inv() * second).magnitude(), abs=1e-6)


def test_the_mean_of_headings_on_both_sides_of_the_wrap_points_backwards():
    poses = np.array([Pose.from_yaw(0, 0, 3.0).as_array(), Pose.from_yaw(2, 4, -3.0).as_array()])
    mean = mean_pose(poses, np.ones(2))
    assert mean[:3] == approx([1, 2, 0])
    assert abs(yaw_of(mean)) == approx(math.pi)


def test_the_weighted_mean_rotation_is_that_of_scipy():
    random = np.random.default_rng(0)
    rotations, weights = Rotation.from_rotvec(random.normal(1, 0.4, (9, 3))), random.random(9)
    mean = mean_pose(np.c_[np.zeros((9, 3)), rotations.as_quat()], weights)
    assert (Rotation.from_quat(mean[3:]).inv() * rotations.mean(weights)).magnitude() < 1e-9
