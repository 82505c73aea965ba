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
        # A host that only listens to a standalone run detaches after this much.
        self.most_iterations: int | None = None
        self.most_seconds: float | None = None


@contextmanager
def parking_on_signals(controls: Controls) -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal ask the board to park, losing no record. A second one does not wait."""

    def on_signal(_number: int, _frame: FrameType | None) -> None:
        if controls.request == "park":
            raise KeyboardInterrupt
        controls.request = "park"

    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # nohup keeps its meaning
        numbers.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, on_signal) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
