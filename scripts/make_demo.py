"""Capture irlens/demo/program.py into irlens/demo, or into the directory given, with no path of this machine in it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from irlens.dialects.tensorflow.graphdef.protos import GraphDef

DEMO = Path(__file__).resolve().parent.parent / "irlens/demo"
BULK = re.compile(r"\.(ll|o|debug_options)$|-values\.txt$|report\.pb$|/")


def scrub(file: Path, folder: str) -> None:
    if file.name.endswith((".traced.pb", ".optimized.pb")):
        graph = GraphDef.FromString(file.read_bytes())
        graph.debug_info.files[:] = [name.removeprefix(folder) for name in graph.debug_info.files]
        file.write_bytes(graph.SerializeToString())
    elif file.suffix in (".mlir", ".json", ".txt"):
        file.write_text(file.read_text().replace(folder, "").replace(sys.executable, "python"))


def main(target: Path) -> None:
    program = (DEMO / "program.py").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "program.py").write_text(program)
        command = [sys.executable, "-m", "irlens", "capture", "--only", "branches|batches|attention"]
        environment = os.environ | {"JAX_HLO_SOURCE_FILE_CANONICALIZATION_REGEX": "^.*/"}
        subprocess.run([*command, sys.executable, "program.py"], cwd=scratch, env=environment, check=True)
        dump = Path(scratch, "irlens-dump")
        manifest = json.loads((dump / "irlens.json").read_text())
        clean = Path(scratch, "clean")
        clean.mkdir()
        for name in [name for name in manifest["files"] if not BULK.search(name)]:
            scrub(Path(shutil.copy(dump / name, clean / name)), f"{scratch}/")
        manifest["files"] = {file.name: file.stat().st_size for file in sorted(clean.iterdir())}
        (clean / "irlens.json").write_text(json.dumps(manifest, indent=1) + "\n")
        scrub(clean / "irlens.json", f"{scratch}/")
        (clean / "program.py").write_text(program)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(clean, target)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEMO)
