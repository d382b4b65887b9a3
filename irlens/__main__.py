"""Starts the command and ends its process. Ctrl-C is quiet even while the command is being imported."""

import atexit
import contextlib
import gc
import os
import sys


def main() -> None:
    # A parse makes millions of objects and frees none, so frequent collections only cost time.
    gc.set_threshold(1_000_000, 10, 100)
    status: int | None = None

    @atexit.register  # first, so that it runs after all other clean-ups
    def leave_without_freeing_objects() -> None:
        if status is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    try:
        from irlens.cli.main import main as command

        status = command()
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


if __name__ == "__main__":
    main()
