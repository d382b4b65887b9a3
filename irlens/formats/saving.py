"""Files are written whole or not at all."""

from __future__ import annotations

import os
from pathlib import Path

from irlens.formats.places import as_given
from irlens.ir import IrlensError


def write_whole(file: Path, data: bytes) -> None:
    try:
        if file.exists() and not file.is_file():  # a pipe or a device has nothing to replace
            file.write_bytes(data)
            return
        target = file.resolve()
        partial = target.with_name(f".irlens-{os.getpid()}.partial")
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            if partial.exists():
                partial.unlink()
    except OSError as error:
        raise IrlensError(f"cannot write {file}: {error.strerror}") from None


def check_not_input(file: Path | None, *inputs: str) -> None:
    if file and file.exists() and any(given.exists() and file.samefile(given) for given in map(as_given, inputs)):
        raise IrlensError(f"{file} is an input; writing to it would lose it")
