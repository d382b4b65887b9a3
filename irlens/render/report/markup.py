"""HTML that is safe by construction: a plain string is always text, and only `tag` makes markup."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from irlens.render.spans import printable, shorten

_LONGEST_TEXT = 2000
_VOID = frozenset({"input", "meta", "link"})


class Html(str):
    """Markup, as opposed to text."""


Content: TypeAlias = "str | Iterable[Content] | None"


def plain(text: str) -> str:
    return printable(shorten(text, _LONGEST_TEXT))


def join(*parts: Content) -> Html:
    return Html("".join(map(_markup, parts)))


def tag(name: str, /, *children: Content, **attributes: str | float | None) -> Html:
    """`class_` is written `class`, and `data_ops` `data-ops`. An attribute that is None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>" if name in _VOID else f"<{name}{written}>{join(*children)}</{name}>")


def percent(share: float) -> str:
    """A length in a drawing. The page's policy forbids `style` attributes, so drawings are SVG in percentages."""
    return f"{share * 100:.6f}".rstrip("0").rstrip(".") + "%"


def _markup(part: Content) -> str:
    if part is None:
        return ""
    if isinstance(part, Html):
        return part
    return escape(plain(part), quote=False) if isinstance(part, str) else join(*part)


def _attribute(value: str | float) -> str:
    """The outline of a drawing is `Html`, so that it is never shortened."""
    return escape(value if isinstance(value, Html) else plain(str(value)))
