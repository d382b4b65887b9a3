"""Python imports this at start-up. It starts the hook, then any other `sitecustomize` that this one hides."""

import importlib
import os
import sys

_HERE = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120  (pathlib is slow to import)

try:
    importlib.import_module("irlens_hook.start").start()
except Exception as error:
    print(f"irlens: warning: nothing is captured from this process: {error!r}", file=sys.stderr)

sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != _HERE]
_this = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError as error:
    if error.name != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
