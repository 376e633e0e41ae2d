"""Sends the library's `logging` output to a node's log."""

import logging
import math
import time

from rclpy.node import Node

_REPEAT_AFTER_S = 5.0


class _RosHandler(logging.Handler):
    """A fault in every frame would flood the log, so each line of code warns only now and then."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self._last_said: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        line, now = (record.pathname, record.lineno), time.monotonic()
        # rclpy allows one severity for each place that calls it.
        if record.levelno < logging.WARNING:
            self._logger.info(self.format(record))
        elif now - self._last_said.get(line, -math.inf) >= _REPEAT_AFTER_S:
            self._last_said[line] = now
            if record.levelno < logging.ERROR:
                self._logger.warning(self.format(record))
            else:
                self._logger.error(self.format(record))


def log_to(node: Node) -> None:
    log = logging.getLogger("vislocal_ros")
    log.handlers = [_RosHandler(node)]
    log.setLevel(logging.INFO)
    log.propagate = False
