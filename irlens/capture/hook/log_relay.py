"""usage: log_relay.py PREFIX SOURCE...

Reads the C++ log of one process. The lines of each SOURCE go to the file PREFIX.SOURCE.log. Those that the program
would have shown on its own go to standard error. PREFIX.relaying exists until the log has ended.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

MOST_LOG_BYTES = 200 << 20
RELAYING = ".relaying"
# Abseil's prefix, then that of older TensorFlow.
RECORD = re.compile(
    rb"([IWEF])\d{4} [\d:.]+ +\d+ ([\w\-]+)\.\w+:\d+\] |\d{4}-\d\d-\d\d [\d:.]+: ([IWEF]) (?:\S*/)?([\w\-]+)\.\w+:\d+\] "
)
_BULK = re.compile(rb", (?:metadata|backend_config)=\{.*?\}(?= with operand | into %| because |\) is not |\n)")
_BANNER = b"WARNING: All log messages before absl::InitializeLog()"
_GOES_ON = re.compile(rb"\t|\n|To enable the following instructions|Skipping registering GPU devices")
_SETTING = b"irlens setting: "


def compact(line: bytes) -> bytes:
    """XLA prints whole instructions, of which only the name and the shape are read."""
    return _BULK.sub(b"", line)


class Relay:
    def __init__(self, prefix: str, sources: list[str]) -> None:
        self._prefix, self._sources = prefix, sources
        self._files: dict[str, BinaryIO] = {}
        self._level = 0
        self._also_shown: list[str] = []
        self._hid_last = False
        self._banner = b""

    def shown(self, line: bytes) -> bytes:
        """What the program would have printed of this line."""
        before, is_setting, setting = line.partition(_SETTING)
        if is_setting:
            variable, _, value = setting.decode(errors="replace").strip().partition("=")
            self._set(variable, value)
            return before
        if line.startswith(_BANNER):  # it comes before the first record that is printed
            self._banner = line
            return b""
        record = RECORD.search(line)
        if record is None:  # `tf.print` writes here too, so only a line that looks like part of a record is hidden
            self._hid_last = self._hid_last and bool(_GOES_ON.match(line))
            return b"" if self._hid_last else line
        return line[: record.start()] + self._shown_of(record, line[record.start() :])

    def _shown_of(self, record: re.Match[bytes], line: bytes) -> bytes:
        severity, source = (record[1] or record[3]).decode(), (record[2] or record[4]).decode()
        hide = self._hid_last = "IWEF".index(severity) < min(self._level, 3)
        if severity == "I" and source in self._sources:
            self._keep(source, line)
            asked = any(fnmatchcase(source, pattern) for pattern in self._also_shown)
            is_own_mark = b".irlens:" in record[0]
            hide = hide or not asked or is_own_mark
            self._hid_last = False
        if hide:
            return b""
        banner, self._banner = self._banner, b""
        return banner + line

    def _set(self, variable: str, value: str) -> None:
        if variable == "TF_CPP_VMODULE":
            self._also_shown = [item.partition("=")[0] for item in value.split(",")]
        else:
            self._level = int(value) if value.isdigit() else 0

    def _keep(self, source: str, line: bytes) -> None:
        with contextlib.suppress(OSError):
            if source not in self._files:
                self._files[source] = Path(f"{self._prefix}.{source}.log").open("wb")  # noqa: SIM115  (see `close`)
            if self._files[source].tell() <= MOST_LOG_BYTES:
                self._files[source].write(compact(line))

    def close(self) -> None:
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()


def main(prefix: str, *sources: str) -> None:
    marker = Path(prefix + RELAYING)
    marker.touch()
    if os.fork():  # the program must not find a child that it did not start
        return
    # A job scheduler signals every process of a job, and the program may have more to say.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    relay = Relay(prefix, list(sources))
    for line in sys.stdin.buffer:
        shown = relay.shown(line)
        with contextlib.suppress(OSError):
            while shown:
                shown = shown[os.write(2, shown) :]
    relay.close()
    marker.unlink(missing_ok=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
