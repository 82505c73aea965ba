"""Hands a sweep's chunks to workers, of whatever kind, and takes their scores back in order."""

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from picosla.sweeps.chunks import Chunk, Scores

_AHEAD = 32  # chunks queued for each worker. One must be this many times slower than the rest to hold them up

Progress = Callable[[int], Any]  # called with each number of iterations that has been done


@dataclass(frozen=True)
class Platform:
    """A set of workers that are ready to run chunks."""

    name: str
    workers: int
    predicted_seconds: float
    submit: Callable[[Chunk], Any]  # returns a future
    collect: Callable[[Any], Scores]  # waits for one

    def work_off(self, chunks: Iterable[Chunk]) -> Iterator[Scores]:
        """Yield each chunk's scores, in order. Only a few chunks are queued at a time, so memory stays constant.

        Whichever worker is free takes the next chunk, so a slow worker simply does fewer.
        """
        queue: collections.deque[Any] = collections.deque()
        for chunk in chunks:
            queue.append(self.submit(chunk))
            if len(queue) > _AHEAD * self.workers:
                yield self.collect(queue.popleft())
        while queue:
            yield self.collect(queue.popleft())
