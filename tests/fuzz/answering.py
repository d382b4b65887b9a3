"""Runs a command that must give an answer or a message."""

import io
import json
import re
import signal
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import pytest

from irlens.cli.main import run


@contextmanager
def watchdog():
    def stop(*_):
        pytest.fail("no answer after 20 seconds of processor time")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def answers(*arguments):
    """Whether the command gave an answer. If it gave none, it must have said why."""
    out, err = io.StringIO(), io.StringIO()
    with watchdog(), redirect_stdout(out), redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    if status:
        assert (status, out.getvalue()) == (2, "")
        assert re.search(r"^irlens: error: (?!out of memory)\S+ \S", err.getvalue(), re.MULTILINE), err.getvalue()
    elif "--json" in arguments:
        assert json.loads(out.getvalue(), parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))["schema"]
    else:
        assert out.getvalue()
    return not status
