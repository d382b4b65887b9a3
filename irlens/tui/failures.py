"""A fault in one view is shown in that view, and leaves the others working."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from textual import events
from textual.widget import Widget

from irlens.ir import IrlensError
from irlens.render.spans import printable

Fail = Callable[[IrlensError], None]


def explained(error: Exception) -> IrlensError:
    """Any exception as an error that can be shown to the user."""
    if isinstance(error, IrlensError):
        return error
    if isinstance(error, MemoryError):
        return IrlensError("Out of memory. Try --no-inline, or a smaller --computation.")
    return IrlensError(f"irlens failed here, which is a bug: {error!r}")


@contextmanager
def shown_by(fail: Fail) -> Iterator[None]:
    """A fault in `fail` itself is a real crash, and ends the explorer."""
    try:
        yield
    except Exception as error:
        fail(explained(error))


class Guarded(Widget):
    """A fault in one of its event handlers goes to `fail`. The app does the same for the actions that keys run."""

    async def on_event(self, event: events.Event) -> None:
        with shown_by(self.fail):
            await super().on_event(event)

    def fail(self, error: IrlensError) -> None:
        """A widget with no room for the message passes it on to the one that holds it."""
        holder = next((node for node in self.ancestors if isinstance(node, Guarded)), None)
        if holder:
            holder.fail(error)
        else:
            self.notify(printable(str(error)), severity="error", markup=False)
