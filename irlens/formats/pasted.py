"""IR copied out of a log, with the log's lines still around it."""

from __future__ import annotations

import re

from irlens import lazy
from irlens.ir import Text

LOG_LINE = (
    r"[IWEF]\d{4} \d|\d{4}-\d\d-\d\d[ T]\d|\[?\d\d:\d\d:\d\d|\[?(?:WARNING|INFO|ERROR|DEBUG)\b|To enable the following"
)
_LOG_LINE = lazy.pattern(rf"{LOG_LINE}|\$ |>>> ")


def trim_log_lines(text: Text, opening: str) -> Text:
    """Blank what comes before the first line that matches `opening`, and log lines or prose after the last `}`."""
    content = text.content
    start = next(
        (
            m.start()
            for m in re.finditer(rf"^[ \t]*+(?:{opening})", content, re.MULTILINE)
            if _is_ir(content, m.start())
        ),
        0,
    )
    # What has a closing brace in it is the rest of IR whose start was lost, and must not be passed over.
    if re.search(r"^[ \t]*+\}", content[:start], re.MULTILINE):
        start = 0
    end = content.rfind("\n}") + 1
    end = content.find("\n", end) + 1 if end else 0
    rest = [line for line in content[end:].split("\n", 1000) if line.strip()] if end else []
    if not rest or any(_is_ir(line, 0) for line in rest):
        end = len(content)
    if (start, end) == (0, len(content)):
        return text
    return text._replace(content="\n" * content.count("\n", 0, start) + content[start:end])


def _is_ir(content: str, at: int) -> bool:
    line = content[at : at + 200].partition("\n")[0].strip()
    prose = re.match(r"[A-Z][\w']*[ :,.!]", line)
    return not (_LOG_LINE.match(line) or prose)
