"""How old a stamp is, when it may come from another clock than the node's."""

import logging
import math

log = logging.getLogger(__name__)

_DRIFT = 1e-3
"""Seconds a second that another clock may lose. Crystals are ten times better."""


class StampAge:
    """Follows the stamps of one source.

    A late image cannot be told from a clock that is behind, so up to `other_clock_s` it is late.
    Beyond that, and ahead of the node's clock, age counts from the promptest stamp so far.
    """

    def __init__(self, other_clock_s: float) -> None:
        self._other_clock_s = other_clock_s
        self._last: tuple[float, float] | None = None
        self._offset = 0.0

    def __call__(self, stamp: float, now: float) -> float:
        """Seconds; 0 for a zero stamp, which tells nothing, and infinite where it is in doubt."""
        if stamp == 0:
            return 0.0
        behind, first = now - stamp, self._last is None
        last_stamp, last_now = self._last or (stamp, now)
        self._last = stamp, now
        jumped = stamp < last_stamp or abs(behind - (last_now - last_stamp)) > self._other_clock_s
        if first or jumped:
            self._offset = behind if behind > self._other_clock_s else 0.0
            if abs(behind) > self._other_clock_s:
                log.warning(
                    "Stamps are %.0f s off this node's clock, so a steady delay cannot be seen. "
                    "Check use_sim_time and the camera's clock.",
                    abs(behind),
                )
            if jumped and self._offset:
                return math.inf  # A new clock, or one very late image: the next stamp tells.
        elif self._offset:
            drifted = self._offset + _DRIFT * max(now - last_now, 0)
            self._offset = drifted if self._offset > 0 else min(drifted, 0.0)
        self._offset = min(self._offset, behind)
        return behind - self._offset
