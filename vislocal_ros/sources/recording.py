"""A recording as the commands take it: its frames, their clock, and a count of the unreadable."""

import logging
import os
from pathlib import Path

from vislocal_ros.errors import ImageError, InputError
from vislocal_ros.geometry import Pose
from vislocal_ros.sources.folder import open_folder
from vislocal_ros.sources.frame import Frame, Image, Size
from vislocal_ros.sources.poses import read_poses
from vislocal_ros.sources.table import read_table

log = logging.getLogger(__name__)

DEFAULT_RATE_HZ = 10.0
PathLike = str | os.PathLike[str]


class Recording:
    def __init__(
        self, source: PathLike, *, stamps: PathLike | None = None, rate_hz: float | None = None
    ) -> None:
        if stamps is not None and rate_hz is not None:
            raise InputError("--stamps and --rate both set the clock. Give one of them.")
        self._path = Path(source).expanduser()
        self._has_clock = stamps is not None or rate_hz is not None
        self.name = os.fsencode(self._path.resolve().name).decode(errors="replace")
        self.frames = open_folder(
            self._path,
            stamps=None if stamps is None else Path(stamps).expanduser(),
            rate_hz=DEFAULT_RATE_HZ if rate_hz is None else rate_hz,
        )
        self.unreadable = 0

    def poses(self, path: PathLike) -> list[Pose]:
        """One for each frame."""
        path = Path(path).expanduser()
        if not self._has_clock and read_table(path).columns.keys() & {"frame", "stamp"} == {
            "stamp"
        }:
            raise InputError(
                f"{path} gives poses by time, but the images in a folder have none. Add --stamps "
                "or --rate, or a `frame` column with the images' names."
            )
        return read_poses(path, self.frames)

    def read(self, frame: Frame, at_least: Size | None = None) -> Image | None:
        """None for an unreadable image, which is named and counted."""
        try:
            return frame.decode(at_least)
        except ImageError as error:
            log.warning("Skipped %s", error)
            self.unreadable += 1
            return None

    def check_any_read(self) -> None:
        """Call it after the last frame."""
        if self.unreadable >= len(self.frames):
            raise InputError(f"None of the images in {self._path} can be read. Copy them again.")
        if self.unreadable:
            log.warning("Unreadable images: %d of %d.", self.unreadable, len(self.frames))
