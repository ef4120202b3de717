"""A request running on a thread of its own, which touches nothing of Qt's or napari's."""

from __future__ import annotations

import atexit
import threading

from .._errors import collecting_warnings
from ._outcome import Outcome
from ._request import Request


class Task(threading.Thread):
    def __init__(self, request: Request) -> None:
        super().__init__(name="rldecon", daemon=True)
        self.request = request
        self.cancel = threading.Event()
        self.share_done: float | None = None
        """None during set-up."""
        self.notes: list[str] = []
        self.outcome: Outcome | None = None
        self.error: Exception | None = None

    def run(self) -> None:
        atexit.register(self._end)
        try:
            with collecting_warnings(self.notes):
                self.outcome = self.request.run(self._advance, self.cancel)
        except Exception as error:
            self.error = error
        finally:
            atexit.unregister(self._end)

    def _end(self) -> None:
        """Lets a run remove its temporary files when napari quits."""
        self.cancel.set()
        self.join()

    def _advance(self, done: float, total: int) -> None:
        self.share_done = done / total
