"""Sharing the processor between searches and indexing."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE = 3  # urgent turns in a row before indexing gets one, so that it ends under any load


class Turns:
    """A first-come semaphore with a fast lane."""

    def __init__(self, slots: int = 1) -> None:
        self._free = slots
        self._lock = threading.Lock()
        self._urgent: deque[threading.Event] = deque()
        self._patient: deque[threading.Event] = deque()
        self._overtaken = 0

    @contextmanager
    def take(self, urgent: bool) -> Iterator[None]:
        ticket = threading.Event()
        with self._lock:
            if self._free:
                self._free -= 1
                ticket.set()
            else:
                (self._urgent if urgent else self._patient).append(ticket)
        ticket.wait()
        try:
            yield
        finally:
            self._pass_on()

    def _pass_on(self) -> None:
        with self._lock:
            if self._patient and (not self._urgent or self._overtaken >= PATIENCE):
                self._overtaken = 0
                self._patient.popleft().set()
            elif self._urgent:
                self._overtaken += bool(self._patient)
                self._urgent.popleft().set()
            else:
                self._free += 1
