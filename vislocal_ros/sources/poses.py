"""The pose file: where the frames were taken."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from vislocal_ros.geometry import Floats, Pose
from vislocal_ros.sources.frame import Frame
from vislocal_ros.sources.frame_rows import rows_of_frames
from vislocal_ros.sources.heading import headings_from_motion
from vislocal_ros.sources.interpolation import UnposedFrameError, interpolate_poses
from vislocal_ros.sources.stamps import stamps_in_seconds
from vislocal_ros.sources.table import Table, read_table

_QUATERNION = ("qx", "qy", "qz", "qw")
_QUATERNION_LENGTH_TOLERANCE = 0.02  # Admits components rounded to two decimals.
_MAX_YAW_RAD = 2 * np.pi + 0.02
_LIKE_A_HEADING = re.compile(r"yaw|heading|theta|bearing|azimuth|orient|quat|^angle|^q\W?_?[w0]$")


def read_poses(path: Path, frames: Sequence[Frame]) -> list[Pose]:
    """One pose for each frame: by name if the file has a `frame` column, else by time."""
    table = read_table(path)
    _check_header(table)
    if not frames:
        return []
    if "frame" in table.columns:
        _check_unique_stamps(table, table.columns.get("stamp", []))
        poses = _poses_of_rows(table, rows_of_frames(table, [frame.name for frame in frames]))
    else:
        stamps = stamps_in_seconds(table)
        _check_unique_stamps(table, stamps.tolist())
        rows = np.argsort(stamps).tolist()
        try:
            poses = interpolate_poses(stamps[rows], _poses_of_rows(table, rows), frames)
        except UnposedFrameError as error:
            raise table.error(rows[error.nearest], str(error)) from error
    return [Pose(*pose) for pose in poses.tolist()]


def _check_header(table: Table) -> None:
    names = table.columns.keys()
    missing = [name for name in ("x", "y") if name not in names]
    if not names & {"frame", "stamp"}:
        missing.insert(0, "frame or stamp")
    if names & set(_QUATERNION):
        missing += [name for name in _QUATERNION if name not in names]
    if missing:
        raise table.header_error(
            f"no column called {', '.join(missing)}; a pose file's header has frame or stamp, "
            "x, y, and optionally z and either yaw or qx,qy,qz,qw"
        )
    if not names & {"yaw", "qw"}:
        # To take the heading from the motion would silently overrule the user's own.
        for name in filter(_LIKE_A_HEADING.search, names):
            raise table.header_error(
                f"column {name!r} looks like a heading; call it yaw (counter-clockwise from the "
                "x axis) or give qx,qy,qz,qw, or remove it to take the heading from the motion"
            )


def _check_unique_stamps(table: Table, stamps: Sequence[Hashable]) -> None:
    rows: dict[Hashable, int] = {}
    for row, stamp in enumerate(stamps):
        if stamp != "" and (first := rows.setdefault(stamp, row)) != row:
            raise table.error(
                row,
                f"stamp {table.columns['stamp'][row]} is also on line {table.lines[first]}; "
                "remove one row, or save the stamps with more digits",
            )


def _poses_of_rows(table: Table, rows: list[int]) -> Floats:
    """[rows, 7], for rows in the order in which they were passed through."""
    axes = [name for name in ("x", "y", "z") if name in table.columns]
    angles = _QUATERNION if "qw" in table.columns else table.columns.keys() & {"yaw"}
    position, rotation = np.hsplit(table.numbers(*axes, *angles), [len(axes)])
    poses = np.zeros((len(rows), 7))
    poses[:, : len(axes)] = position[rows]
    if "qw" in angles:
        poses[:, 3:] = _unit_quaternions(table, rotation)[rows]
        return poses
    yaw = _radians(table, rotation[:, 0])[rows] if angles else headings_from_motion(poses[:, :2])
    if yaw is None:
        raise table.header_error(
            "there is no heading, and too little motion to take it from; add a column called yaw"
        )
    poses[:, 5], poses[:, 6] = np.sin(yaw / 2), np.cos(yaw / 2)
    return poses


def _unit_quaternions(table: Table, quaternions: Floats) -> Floats:
    lengths = np.hypot.reduce(quaternions, axis=1)
    for row in np.flatnonzero(np.abs(lengths - 1) > _QUATERNION_LENGTH_TOLERANCE):
        raise table.error(
            int(row), f"the quaternion has length {lengths[row]:.3g}, not 1; check qx,qy,qz,qw"
        )
    return np.asarray(quaternions / lengths[:, None])


def _radians(table: Table, yaw: Floats) -> Floats:
    row = int(np.argmax(np.abs(yaw)))
    if not table.units["yaw"] and abs(yaw[row]) > _MAX_YAW_RAD:
        raise table.error(
            row,
            f"yaw is {yaw[row]:g}, more than a full turn in radians; call the column yaw [deg] "
            "if it is in degrees, or yaw [rad] if it counts whole turns in radians",
        )
    return yaw
