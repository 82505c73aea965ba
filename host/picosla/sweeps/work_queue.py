"""Hands a sweep's chunks to workers, of whatever kind, and takes their scores back in order."""

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from picosla.sweeps.chunks import Chunk, Scores

_AHEAD = 32  # chunks for each worker; so a worker must be this many times slower to hold up the others

Progress = Callable[[int], Any]  # told of iterations as they are done


@dataclass(frozen=True)
class Platform:
    """Workers with their kernels compiled."""

    name: str
    workers: int
    predicted_seconds: float
    submit: Callable[[Chunk], Any]  # returns a future
    collect: Callable[[Any], Scores]  # waits for one

    def work_off(self, chunks: Iterable[Chunk]) -> Iterator[Scores]:
        """In order. Only a few chunks are ever queued, however many there are.

        A waiting chunk belongs to no worker, so a loaded one just takes fewer: threads share one queue, and Dask's
        idle workers steal.
        """
        queue: collections.deque[Any] = collections.deque()
        for chunk in chunks:
            queue.append(self.submit(chunk))
            if len(queue) > _AHEAD * self.workers:
                yield self.collect(queue.popleft())
        while queue:
            yield self.collect(queue.popleft())
