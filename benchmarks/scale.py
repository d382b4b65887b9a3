"""How time and memory grow at ten times the size.

Names of inputs and commands on the command line choose among them. A number asks for the median of that many runs.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from explorer import first_answer
from measure import IRLENS, Run, run, side_by_side

REPEATS = next((int(word) for word in sys.argv if word.isdigit()), 1)
INPUTS = ["chain", "fan", "model", "stateful", "directory", "module"]
COMMANDS = """ls top stats critical-path width show why doctor control-edges loops fusions passes diff memory
collectives timeline graph convert query report open""".split()


def write(name: str, folder: Path, times: int) -> list[str]:
    """In a process of its own: Linux counts this process's peak memory in that of each child."""
    writer = Path(__file__).with_name("large_inputs.py")
    return subprocess.check_output([sys.executable, writer, name, folder, str(times)], text=True).split()


def measure(command: str, folder: Path, ops: list[str], is_hlo: bool) -> Run:
    stages = ("before", "after") if is_hlo else ("traced", "optimized")
    extra = {
        "show": ops[:1],
        "why": ops,
        "diff": ("--stage", stages[0], "--stage", stages[1]),
        "query": ("SELECT count(*), sum(seconds) FROM ops JOIN edges ON id = to_id",),
        "report": ("--output", folder.with_suffix(".html")),
        "timeline": ("--profile", folder / ".profile"),
    }
    return (first_answer if command == "open" else run)([IRLENS, command, folder, *extra.get(command, ())])


def chosen(names: list[str]) -> list[str]:
    return [name for name in names if name in sys.argv] or names


print(f"{'input':10} {'command':14} {'seconds':>8} {'growth':>7} {'MB':>6} {'growth':>7}   (goal: 12)")
for name in chosen(INPUTS):
    is_hlo = name != "stateful"
    with tempfile.TemporaryDirectory() as root:
        sizes = []
        for times in (1, 10):
            (folder := Path(root, str(times))).mkdir()
            sizes.append((folder, write(name, folder, times)))
        for command in chosen(COMMANDS):
            if command != ("convert" if is_hlo else "fusions"):
                tenth, whole = side_by_side([partial(measure, command, *size, is_hlo) for size in sizes], REPEATS)
                time, memory = whole.seconds / tenth.seconds, whole.megabytes / tenth.megabytes
                row = f"{whole.seconds:8.1f} {time:7.1f} {whole.megabytes:6.0f} {memory:7.1f}"
                print(f"{name:10} {command:14} {row}", flush=True)
