"""Values that are worked out when they are first asked for."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Like the standard one, without the lock that Python 3.11 shares among all the instances of a class.

        Two threads may both work a value out. Both then get the one that was ready first, since ops compare by identity.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self._name, self._compute(instance))


class _Pattern:
    def __init__(self, text: str, flags: int) -> None:
        self._source = (text, flags)

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(re.compile(*self._source), name))


def pattern(text: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but at its first use, so that a command does not pay at its start for every file format."""
    return cast("re.Pattern[str]", _Pattern(text, flags))


__all__ = ["cached_property", "pattern"]
