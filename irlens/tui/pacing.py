"""Keeps keys quick while jobs run. Jobs and drawing share one interpreter, so only one of them runs at a time."""

from __future__ import annotations

import gc
import sys
from typing import TypeVar

from textual import events
from textual.app import App

from irlens.tui import background

Result = TypeVar("Result")

_SWITCH_INTERVAL = 0.0005
"""A job must hand the interpreter back quickly when a key is pressed."""
_GC_THRESHOLDS = (2_000, 2, 2_500)
"""A garbage collection stops drawing too, so each is kept small."""
_LONGEST_PAUSE = 0.1
_FLUSH = 0.003
"""Time for Textual's own thread to write a frame to the terminal."""


class PacedApp(App[Result]):
    """Jobs are paused from a key until its effect is on the screen, and cancelled when the app ends."""

    def __init__(self) -> None:
        super().__init__()
        self._key_unanswered = False
        self._usual_interval, self._usual_thresholds = sys.getswitchinterval(), gc.get_threshold()

    def prepare_for_jobs(self) -> None:
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.set_threshold(*_GC_THRESHOLDS)

    def on_unmount(self) -> None:
        background.cancel_all()
        sys.setswitchinterval(self._usual_interval)
        gc.set_threshold(*self._usual_thresholds)

    async def on_event(self, event: events.Event) -> None:
        # Keys that have no effect pause the jobs only once, or holding one down would stop them for good.
        if isinstance(event, events.Key) and not self._key_unanswered:
            self._key_unanswered = True
            background.pause_all(_LONGEST_PAUSE)
        await super().on_event(event)

    def post_display_hook(self) -> None:
        if self._key_unanswered:
            self._key_unanswered = False
            self.set_timer(_FLUSH, self._resume_jobs)

    def _resume_jobs(self) -> None:
        if not self._key_unanswered:
            background.pause_all(0)
