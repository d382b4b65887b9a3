"""The two lines above every view: where the user is, and which views there are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from irlens.render.spans import NAME, QUIET, Span, printable, rich_text, shorten


class Breadcrumbs(Widget):
    crumbs: Sequence[str] = ()
    status = ""

    def show(self, crumbs: Sequence[str], status: str) -> None:
        shown = [printable(crumb) for crumb in crumbs], printable(status)
        if shown != (self.crumbs, self.status):
            self.crumbs, self.status = shown
            self.refresh()

    def render(self) -> Text:
        room = self.size.width - len(self.status) - 2 - 3 * len(self.crumbs)
        widths = [len(crumb) for crumb in self.crumbs]
        most = max(widths, default=0)
        while most > 6 and sum(widths) > room:
            most -= 1
            # The first names the function, and so has twice the room.
            widths = [min(width, most if index else 2 * most) for index, width in enumerate(widths)]
        spans = [Span(" ")]
        for index, crumb in enumerate(self.crumbs, 1):
            last = index == len(self.crumbs)
            spans += [Span(shorten(crumb, widths[index - 1]), NAME if last else ""), Span("" if last else " › ", QUIET)]
        gap = max(1, self.size.width - sum(len(span.text) for span in spans) - len(self.status) - 1)
        return rich_text([*spans, Span(" " * gap), Span(self.status, NAME)])


class Tab(NamedTuple):
    key: str
    title: str
    short: str


class ViewBar(Widget):
    @dataclass
    class Clicked(Message):
        key: str

    def __init__(self, tabs: Sequence[Tab]) -> None:
        super().__init__()
        self._tabs = tabs
        self.active = tabs[0].key

    def _labels(self) -> list[list[Span]]:
        """The widest form that fits."""
        forms = (
            [[Span(f" {tab.key}", QUIET), Span(f" {tab.title} ")] for tab in self._tabs],
            [_tight(tab.key, tab.title) for tab in self._tabs],
            [_tight(tab.key, tab.short) for tab in self._tabs],
        )
        return next((form for form in forms if sum(map(_length, form)) - 1 <= self.size.width), forms[-1])

    def render(self) -> Text:
        return rich_text(
            Span(text, "reverse bold" if tab.key == self.active else style)
            for tab, label in zip(self._tabs, self._labels())
            for text, style in label
        )

    def on_click(self, event: events.Click) -> None:
        end = 0
        for tab, label in zip(self._tabs, self._labels()):
            end += _length(label)
            if event.x < end:
                self.post_message(self.Clicked(tab.key))
                return


def _tight(key: str, title: str) -> list[Span]:
    if title.startswith(key):
        return [Span(key, "underline"), Span(f"{title[1:]} ")]
    return [Span(key, QUIET), Span(f"{title} ")]


def _length(label: Sequence[Span]) -> int:
    return sum(len(span.text) for span in label)
