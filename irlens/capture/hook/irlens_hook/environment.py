"""Keeps irlens's switches in force, also when the program sets the same variables itself.

`os.environ` shows the program its own values. The frameworks' C++ reads the process's real environment, which has the
merged ones.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from . import flags
from .journal import Journal
from .native_log import LogRelay
from .settings import Settings

_LEVEL, _VMODULE = "TF_CPP_MIN_LOG_LEVEL", "TF_CPP_VMODULE"


def noted(variable: str, own: str | None, merged: str) -> dict[str, str]:
    """The merged variable, and beside it a note from which a child process can tell the user's own value."""
    return {variable: merged, f"IRLENS_OWN_{variable}": json.dumps([own, merged])}


def xla_flags_for(own: str | None, folder: Path, settings: Settings) -> tuple[str, str]:
    """One process's XLA_FLAGS, and where they have XLA write if that is not `folder`."""
    theirs = flags.own_dump(own)
    if theirs and Path(theirs).resolve() != Path(settings.output):
        return flags.flags_for_own_dump(own, settings.passes), theirs
    # The program's own dump is the capture, if it has any. Only one process can write straight into it.
    direct = theirs if folder == Path(settings.work) and not settings.ranked else ""
    target = settings.output if direct else str(folder)
    return flags.merged_xla_flags(own, target, settings.passes, settings.only), direct


def files_under(folder: Path) -> dict[str, int]:
    """When each of XLA's files there was last written."""
    files = (file for pattern in ("*module_*", "*module_*/*") for file in folder.glob(pattern))
    return {file.relative_to(folder).as_posix(): file.stat().st_mtime_ns for file in files if file.is_file()}


def is_directory(place: str) -> bool:
    """XLA also writes to standard output, and to the likes of `gs://`."""
    return place != "-" and "://" not in place


def state_of_dump(place: str) -> dict[str, Any]:
    if not is_directory(place):
        return {"path": place, "before": None}
    return {"path": str(Path(place).resolve()), "before": files_under(Path(place))}


class Environment:
    def __init__(self, journal: Journal, settings: Settings) -> None:
        self._journal = journal
        self._settings = settings
        self._putenv, self._unsetenv = os.putenv, os.unsetenv
        self._own_dump = ""
        self._known_dumps: set[tuple[Path, str]] = set()
        self._log_is_settled = False
        self.relay: LogRelay | None = None

    def install(self) -> None:
        for variable in ("XLA_FLAGS", _VMODULE, _LEVEL):
            own, merged = json.loads(os.environ.pop(f"IRLENS_OWN_{variable}", "[null, null]"))
            if merged is not None and os.environ.get(variable) == merged:
                del os.environ[variable]
                if own is not None:
                    os.environ[variable] = own
        os.putenv, os.unsetenv = self._on_put, self._on_unset
        self.apply()

    def apply(self) -> None:
        for variable in ("XLA_FLAGS", _VMODULE, _LEVEL):
            self._merge(variable, os.environ.get(variable))

    def before_framework(self) -> None:
        """The log is switched on only once its lines have somewhere to go other than the program's standard error."""
        if self._settings.logs and self.relay is None:
            self.relay = LogRelay(self._journal, list(self._settings.logs))
            self.apply()

    def after_framework(self) -> None:
        """A framework reads its log settings as it is loaded."""
        self._log_is_settled = True
        self.note_own_dump()

    def note_own_dump(self, place: str = "") -> None:
        """XLA resolves a relative path each time that it writes, so this is called again before it does."""
        place = place or self._own_dump
        if place and (key := (self._journal.folder, str(Path(place).resolve()))) not in self._known_dumps:
            self._known_dumps.add(key)
            self._journal.record("own_dump", **state_of_dump(place))

    def _on_put(self, name: Any, value: Any, /) -> None:
        self._putenv(name, value)
        self._merge(os.fsdecode(name), os.fsdecode(value))

    def _on_unset(self, name: Any, /) -> None:
        self._unsetenv(name)
        self._merge(os.fsdecode(name), None)

    def _merge(self, variable: str, own: str | None) -> None:
        with self._journal.guard(f"the files or logs that {variable} turns on"):
            if variable == "XLA_FLAGS":
                merged, self._own_dump = xla_flags_for(own, self._journal.folder, self._settings)
                self.note_own_dump()
            elif self.relay and variable in (_VMODULE, _LEVEL):
                # These logs are at the lowest level. The relay hides what the program's own settings would have hidden.
                merged = flags.merged_vmodule(own, self._settings.logs) if variable == _VMODULE else "0"
                if not self._log_is_settled:
                    self.relay.tell(variable, own or "")
            else:
                return
            for name, value in noted(variable, own, merged).items():
                self._putenv(name, value)
