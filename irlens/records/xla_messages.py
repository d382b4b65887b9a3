"""XLA's errors, and its warnings of slow constant folding and of involuntary rematerialization."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A record of Abseil's log, or of older TensorFlow's.
_RECORD = re.compile(r"^(?:[IWEF]\d{4} [\d:.]+ +\d+|\d{4}-\d\d-\d\d [\d:.]+: [IWEF]) \S+:\d+\] ", re.MULTILINE)
_WARNINGS = {
    "constant-folding": re.compile(r"Constant folding an instruction is taking > [^\n]*\n\s*([^\n]*)"),
    "rematerialization": re.compile(r"Involuntary full rematerialization\.[^\n]*? HLO operation:? ([^\n]*)"),
}
_TOOK = re.compile(r"The operation took (?:(\d{1,6})h)?(?:(\d{1,6})m)?(\d{1,6}(?:\.\d+)?)s")
_LONGEST = 4000
OUT_OF_MEMORY = "out-of-memory"


@dataclass
class XlaMessage:
    kind: str = ""
    """`refused`, `out-of-memory`, `constant-folding` or `rematerialization`."""
    text: str = ""
    """XLA's own words."""
    module: str | None = None
    """None if the dump does not have the module, or XLA did not say which it was."""
    function: str = ""
    op: str = ""
    """The HLO op as it was called at the time, or the TensorFlow node that XLA refused."""
    origin: str = ""
    """That HLO op's `op_name`, which stays the same when XLA renames the op."""
    seconds: float | None = None
    """How long a constant took to fold."""

    @property
    def operands(self) -> list[str]:
        """Those of the HLO op that a warning quotes."""
        listed = re.search(r" = \S+ [\w\-]+\(([^\n]*?)\)(?:,|$)", self.text)
        return re.findall(r"%([\w.\-]+)", listed[1]) if listed else []


def read_error(text: str) -> XlaMessage:
    """For the text of an exception from compiling or running a function."""
    lacks_memory = re.search(r"RESOURCE_EXHAUSTED|[Oo]ut of memory", text)
    node = re.search(r"\{\{node ([^}]+)\}\}|Detected at node '?([^\s']+)", text)
    return XlaMessage(OUT_OF_MEMORY if lacks_memory else "refused", text, op=(node[1] or node[2]) if node else "")


def read_warnings(log: str) -> list[XlaMessage]:
    """One message for each op. XLA repeats a warning of slow folding when the folding ends, with the time it took."""
    found: dict[tuple[str, str], XlaMessage] = {}
    for record in _RECORD.split(log):
        for kind, pattern in _WARNINGS.items():
            for match in pattern.finditer(record):
                name = re.match(r"(?:ROOT )?%?([\w.\-]+) = ", match[1])
                origin = re.search(r'op_name="((?:[^"\\]|\\.)*)"', match[1])
                message = XlaMessage(kind, match[0][:_LONGEST], op=name[1] if name else "")
                message.origin = origin[1] if origin else ""
                message = found.setdefault((kind, message.op), message)
                if took := _TOOK.search(record):
                    hours, minutes, seconds = (float(part or 0) for part in took.groups())
                    message.seconds = hours * 3600 + minutes * 60 + seconds
    return list(found.values())
