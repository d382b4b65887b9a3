"""Print pip constraints that hold each of irlens's dependencies at the lowest version that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if ">=" not in requirement.partition(";")[0]:
        sys.exit(f"pyproject.toml gives no lowest version in '{requirement}'")
    print(requirement.replace(">=", "==", 1))
