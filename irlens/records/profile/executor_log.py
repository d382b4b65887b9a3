"""The log that TF_CPP_VMODULE=executor=1 gives: a line as each op begins."""

from __future__ import annotations

import re

from irlens.formats.content import Content
from irlens.ir.profile import Event, Lane, Profile

_MARK = "] irlens runs:"  # the capture hook writes this around each call
_TIME = re.compile(r"(\d\d):(\d\d):(\d{1,12}\.\d{1,9}):? +(\d+ )?")
_NODE = re.compile(r"Process node: \d+ step (-?\d+) \{\{node ([^}]+)\}\} = (\w+)")
_DAY = 24 * 3600


def read_executor_log(content: Content) -> Profile:
    events: list[Event] = []
    function = ""
    for line in content.text.content.split("\n"):
        if _MARK in line:
            function = line.partition(_MARK)[2].strip()
        node = _NODE.search(line)
        time = node and _TIME.search(line, 0, node.start())
        if not node or not time:
            continue
        step, name, kind = node.groups()
        # An op on a branch that was not taken is visited, but dead.
        if name in ("_SOURCE", "_SINK") or " is dead" in line[-200:]:
            continue
        hours, minutes, seconds, thread = time.groups("")
        start = int(hours) * 3600 + int(minutes) * 60 + float(seconds)
        if events:  # the time of day starts again at midnight
            start += _DAY * round((events[-1].start - start) / _DAY)
        device = line.rpartition(" device: ")[2].rpartition("/device:")[2].strip()
        lane = Lane(device, f"thread {thread}".strip())
        program = f"step {step} of {function}" if function else f"step {step}"
        events.append(Event(start, start, lane, name, name, kind, program, step))
    origin = min((event.start for event in events), default=0)
    ordered = sorted(events, key=lambda event: event.start)
    return Profile(
        content.name,
        [event._replace(start=event.start - origin, end=event.start - origin) for event in ordered],
        timed=False,
    )
