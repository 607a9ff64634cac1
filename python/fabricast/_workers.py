"""Threads that are kept between calls, since starting one adds a quarter to the time of a small `sim`.

ThreadPoolExecutor would do, but its threads hold up Python's exit, and it hangs in a forked child.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="fabricast", daemon=True)
        self.tasks: SimpleQueue[tuple[Callable[[], object], threading.Event] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while task := self.tasks.get():
            work, is_done = task
            try:
                work()
                _idle.append(self)
            finally:
                del task, work
                is_done.set()


_idle: list[_Worker] = []


def _take_idle() -> _Worker | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def start(work: Callable[[], object]) -> threading.Event:
    """Calls `work` on a thread of its own, and returns an event that is set when it ends."""
    is_done = threading.Event()
    (_take_idle() or _Worker()).tasks.put((work, is_done))
    return is_done


def _end_idle() -> None:
    while worker := _take_idle():
        worker.tasks.put(None)
        worker.join()


# A child has none of its parent's threads, and Python warns of a fork beside one.
os.register_at_fork(before=_end_idle, after_in_child=_idle.clear)
