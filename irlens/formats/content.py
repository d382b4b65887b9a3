"""A file's bytes, unpacked, and its text, however it was saved."""

from __future__ import annotations

import codecs
import io
import re
from functools import partial
from typing import IO

from irlens.activity import checkpoint
from irlens.formats.compression import decompressed, reading, skip
from irlens.formats.places import on_disk, shown
from irlens.ir import IrlensError, Location, Text
from irlens.lazy import cached_property

MOST_BYTES = 2 << 30
HEAD_BYTES = 1 << 16
_HELD_UNMEASURED = 1 << 26  # a compressed file that holds more is measured first, and then read again
_DECODED_AT_ONCE, _MOST_PARTS = 1 << 19, 100
_BOMS = [(codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16")]
_COLOUR = re.compile(r"\x1b\[[\d;]*+[mK]")  # as in a saved terminal session or a CI log
_FENCED = re.compile(r"^[ \t]*(?:```|~~~)[\w+\- ]*\n", re.MULTILINE)


class Content:
    """A file on disk, or `data` under a name, which may be a piece of that file. Nothing is read until it is asked for."""

    def __init__(self, name: str, data: bytes | None = None, lines_before: int = 0) -> None:
        self.name = shown(name)
        self.path = on_disk(self.name) if data is None else None
        self._given = data
        self._lines_before = lines_before

    def again(self) -> Content:
        """The same file, without what was read of it so far."""
        return Content(self.name, self._given, self._lines_before)

    def error(self, message: str) -> IrlensError:
        return IrlensError(message, Location(self.name))

    def open(self) -> IO[bytes]:
        """As stored."""
        return self.path.open("rb") if self.path else io.BytesIO(self._given or b"")

    def _read(self, most: int) -> bytes:
        with reading(self.name), self.open() as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            stream = decompressed(file)
            if stream is not file:
                start = stream.read(min(most, _HELD_UNMEASURED))
                if len(start) < _HELD_UNMEASURED:
                    return start
                size = len(start) + skip(stream, most - len(start))
                del start
            if most > MOST_BYTES < size:
                raise self.error(f"the file holds more than {MOST_BYTES >> 30} GiB, which is irlens's limit")
            stream.seek(0)
            return stream.read(min(most, size))

    @cached_property
    def head(self) -> bytes:
        return self._read(HEAD_BYTES)

    @property
    def data(self) -> bytes:
        return self.head if len(self.head) < HEAD_BYTES else self._read(MOST_BYTES + 1)

    @property
    def tail(self) -> bytes | None:
        """The last bytes, if they can be had without reading the rest."""
        if len(self.head) < HEAD_BYTES:
            return self.head[-4096:]
        with self.open() as file:
            if file.read(6) != self.head[:6]:
                return None
            file.seek(-4096, io.SEEK_END)
            return file.read()

    @property
    def size(self) -> int:
        """As stored, which for a compressed file is less than it holds."""
        return self.path.stat().st_size if self.path else len(self._given or b"")

    @cached_property
    def text(self) -> Text:
        return Text(self.name, _unfence(self._decode()), lines_before=self._lines_before)

    def _decode(self) -> str:
        """A plain file's bytes are never all in memory beside its text."""
        if self.path and len(self.head) == HEAD_BYTES:
            with reading(self.name), self.open() as file:
                if self.size <= MOST_BYTES and decompressed(file) is file:
                    file.seek(0)
                    return _tidied(_decoded(file, self.size))
        return decode(self.data)


def encoding_of(data: bytes) -> str:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding
    start = data[:64]
    for encoding, high, low in (("utf-16-le", start[1::2], start[::2]), ("utf-16-be", start[::2], start[1::2])):
        if len(start) > 16 and not any(high) and all(low):
            return encoding
    return "utf-8-sig"


def decode(data: bytes) -> str:
    return _tidied(_decoded(io.BytesIO(data), len(data)))


def _decoded(stream: IO[bytes], size: int) -> str:
    """In parts, since 50 MB at once would hold up the explorer.

    A join would copy it all in one go. CPython extends `text` in place, though in 3.11 only inside a `for` loop.
    """
    read = partial(stream.read, max(_DECODED_AT_ONCE, size // _MOST_PARTS))
    first = read()
    decoder = codecs.getincrementaldecoder(encoding_of(first))(errors="replace")
    text = decoder.decode(first)
    for part in iter(read, b""):
        checkpoint()
        text += decoder.decode(part)
    text += decoder.decode(b"", final=True)
    return text


def _tidied(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    # Pasting from a web page turns indentation into no-break spaces.
    return text if text.isascii() else re.sub("(?m)^[ \xa0]*\xa0", lambda indent: " " * len(indent[0]), text)


def _unfence(text: str) -> str:
    """Blank out all but the longest Markdown code block, keeping line numbers."""
    if "```" not in text[:HEAD_BYTES] and "~~~" not in text[:HEAD_BYTES]:
        return text
    parts = _FENCED.split(text + "\n")
    if len(parts) < 2:
        return text
    longest = max(range(1, len(parts), 2), key=lambda index: len(parts[index]))
    return "\n" * sum(part.count("\n") + 1 for part in parts[:longest]) + parts[longest]
