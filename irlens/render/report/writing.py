"""Writes the page to a file, and never over anything that it was made from."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from irlens.dump import Catalog
from irlens.formats.saving import check_not_input, write_whole
from irlens.ir import IrlensError
from irlens.render.report.contents import Contents
from irlens.render.report.page import Made, make_page

_START = b"<!doctype html"


def write_page(file: Path, contents: Contents, *, everything: bool) -> Made:
    _check_target(file, contents)
    if contents.source_root and not contents.source_root.is_dir():
        raise IrlensError(f"{contents.source_root} is not a directory")
    # A wrong choice is an error, and not a page that says so in every section.
    if not contents.is_profile_alone or contents.module or contents.before is not None:
        _ = contents.top.total, contents.changes
    made = make_page(contents, everything=everything)
    write_whole(file, made.html)
    return made


def _check_target(file: Path, contents: Contents) -> None:
    try:
        if not file.is_file():
            return
        check_not_input(file, *{name for dump in contents.dumps for name in _files_of(dump._catalog)})
        with file.open("rb") as old:
            start = old.read(len(_START)).lower()
    except OSError as error:
        raise IrlensError(f"cannot write {file}: {error.strerror}") from None
    # This also protects the user's source, and a dump's other files.
    if start and start != _START and file.resolve().suffix.lower() not in (".html", ".htm"):
        raise IrlensError(f"{file} is not an HTML page; writing to it would lose it")


def _files_of(catalog: Catalog) -> Iterator[str]:
    yield catalog.path
    yield from (profile.name for profile in catalog.profiles.files)
    yield from (stage.file for program in catalog.programs for stage in program.all_stages)
