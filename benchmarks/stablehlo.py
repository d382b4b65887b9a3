"""`critical-path` on the StableHLO of a 48-layer transformer, against jaxlib's MLIR parsing the same file.

Both are whole processes. Needs JAX.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import IRLENS, PROGRAMS, Command, run, side_by_side

RUNS = 15
LOWER = """
import sys, jax, jax_models
step, arguments, _ = jax_models.transformer(layers=int(sys.argv[1]))
print(jax.jit(step).lower(*arguments).as_text(debug_info=sys.argv[2] == "locations"))
"""
PARSE = """
import sys
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, stablehlo
registry = ir.DialectRegistry()
_jax_mlir_ext.register_dialects(registry)
with ir.Context() as context:
    context.append_dialect_registry(registry)
    stablehlo.register_dialect(context)
    chlo.register_dialect(context)
    ir.Module.parse(open(sys.argv[1]).read())
"""


def main() -> None:
    layers = sys.argv[1] if len(sys.argv) > 1 else "48"
    with tempfile.TemporaryDirectory() as folder:
        for form in ("plain", "locations"):
            file = Path(folder, f"{form}.mlir")
            file.write_bytes(subprocess.check_output([sys.executable, "-c", LOWER, layers, form], cwd=PROGRAMS))
            commands: list[Command] = [[IRLENS, "critical-path", file], [sys.executable, "-c", PARSE, file]]
            ours, theirs = (side.seconds for side in side_by_side([partial(run, each) for each in commands], RUNS))
            size = file.stat().st_size / 1e6
            print(f"{form}, {size:.1f} MB: irlens {ours:.2f} s, MLIR {theirs:.2f} s, {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
