"""A lifecycle node that starts itself, around the work that it is given."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Protocol

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from vislocal_ros.config import Config
from vislocal_ros.errors import ConfigError, VislocalError
from vislocal_ros.maps.map import Map
from vislocal_ros.nodes.parameters import Parameters
from vislocal_ros.nodes.ports import Ports
from vislocal_ros.nodes.ros_log import log_to

log = logging.getLogger(__name__)


class Work(Protocol):
    """Made on `configure` and dropped on `cleanup`."""

    def start(self, ports: Ports) -> None:
        """Called on `activate`. What it opens through `ports` is closed on `deactivate`."""


MakeWork = Callable[[Node, Map, Config], Work]


class SelfStartingNode(LifecycleNode):
    def __init__(self, name: str, make_work: MakeWork) -> None:
        super().__init__(name)
        log_to(self)
        self._make_work = make_work
        self._work: Work | None = None
        self._ports = Ports(self)
        self._failure = 0
        self._settings = Parameters(self, in_use=lambda: self._work is not None)

    def start(self) -> int:
        """Configures and activates. Returns 0, or else the exit status for the failure."""
        if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()
        return self._failure

    def release(self) -> None:
        self._ports.close()
        self._work = None

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._ports.close)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self.release)

    on_shutdown = on_error = on_cleanup

    def _configure(self) -> None:
        config = self._settings.config()
        self._work = self._make_work(self, Map.open(self._settings.map()), config)

    def _activate(self) -> None:
        assert self._work
        self._work.start(self._ports)
        log.info("Active on the map %s.", self._settings.map())

    def _attempt(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        """rclpy would swallow the exception without a word."""
        try:
            step()
        except VislocalError as error:
            self.get_logger().error(str(error))
            self._ports.close()
            self._failure = 2
            return TransitionCallbackReturn.FAILURE
        except Exception:
            log.exception("The transition failed.")
            self._failure = 1
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS


def serve(name: str, make_work: MakeWork, stopping: Callable[[], bool]) -> None:
    with ExitStack() as stack:
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            stack.callback(rclpy.try_shutdown)
            node = SelfStartingNode(name, make_work)
        except (RuntimeError, rclpy.exceptions.ParameterException) as error:
            raise ConfigError(f"ROS cannot start {name}: {error}") from error
        stack.callback(node.destroy_node)
        stack.callback(node.release)
        if not stopping() and (status := node.start()):
            sys.exit(status)
        executor = SingleThreadedExecutor()
        stack.callback(executor.shutdown)
        executor.add_node(node)
        while not stopping():
            try:
                executor.spin_once(timeout_sec=0.1)
            except RuntimeError as error:
                # Older rclpy raises here when asked for a transition that the state lacks.
                if "lifecycle state machine transition" not in str(error):
                    raise
                log.warning("Refused: %s", error)
