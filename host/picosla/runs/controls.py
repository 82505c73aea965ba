"""How a user watches a capture, and ends it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class Controls:
    """Any thread, or a signal handler, may set `request`."""

    def __init__(self, on_progress: Callable[[int], object] = lambda iterations: None) -> None:
        self.on_progress = on_progress
        self.request: str | None = None  # "stop" holds the best action; "park" the safe one


@contextmanager
def parking_on_signals(controls: Controls) -> Iterator[None]:
    """Ctrl-C and SIGTERM ask the board to park, so that no record is lost. A second one does not wait."""

    def on_signal(_number: int, _frame: FrameType | None) -> None:
        if controls.request == "park":
            raise KeyboardInterrupt
        controls.request = "park"

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
