"""usage: compile_again.py PLAN

Compiles functions that a captured program compiled, in that program's Python, with XLA's log on. Nothing is run.
XLA writes each one's files to `dump`, and they are then moved to a folder that has the name of its recipe.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import pickle
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

BEGINS = "irlens compiles: "
FAILED = "irlens failed: "
_POLL_SECONDS = 0.02
# JAX itself is slow to import, and adds nothing that XLA's passes need.
_LIBRARIES = {"jax": "jaxlib.xla_client", "tensorflow": "tensorflow"}


@functools.cache
def _cpu_client() -> Any:
    return import_module("jaxlib.xla_client").make_cpu_client()


def _jax(recipe: dict[str, Any], plan: dict[str, Any]) -> None:
    import numpy as np
    from jaxlib import xla_client

    client = _cpu_client()
    devices = client.devices()[: recipe["devices"]]
    options = xla_client.CompileOptions.ParseFromString(recipe["options"])
    options.env_option_overrides = [pair for pair in options.env_option_overrides if not pair[0].startswith("xla_dump")]
    # The program's devices may have been those of several hosts.
    numbers = np.arange(len(devices)).reshape(options.num_replicas, options.num_partitions)
    options.device_assignment = xla_client.DeviceAssignment.create(numbers)
    debug = options.executable_build_options.debug_options
    debug.xla_dump_to, debug.xla_dump_hlo_pass_re, debug.xla_dump_hlo_as_text = plan["dump"], plan["passes"], True
    debug.xla_backend_optimization_level = 0  # only LLVM's, which comes after all that is wanted here
    if hasattr(client, "compile_and_load"):
        client.compile_and_load(recipe["module"], devices, options)
    else:
        client.compile(recipe["module"], options)


def _tensorflow(recipe: dict[str, Any], _: dict[str, Any]) -> None:
    import numpy as np
    import tensorflow as tf
    from tensorflow.core.framework import function_pb2
    from tensorflow.python.eager import context

    context.ensure_initialized()
    for function in map(function_pb2.FunctionDef.FromString, recipe["functions"]):
        if not context.context().has_function(function.signature.name):
            context.context().add_function_def(function)
    arguments = []
    for each in recipe["inputs"]:
        dtype = tf.as_dtype(each["dtype"])
        value = np.zeros(each["shape"], dtype.as_numpy_dtype) if each["value"] is None else each["value"]
        arguments.append((tf.Variable if each["variable"] else tf.constant)(value, dtype=dtype))
    context.context().get_compiler_ir(
        device_name="/job:localhost/replica:0/task:0/device:CPU:0",
        platform_name=None,
        function_name=recipe["name"],
        flat_args=[getattr(argument, "handle", argument) for argument in arguments],
        captured_inputs=[],
        stage="optimized_hlo",
    )


def _compile_each(files: list[Path], plan: dict[str, Any]) -> None:
    compile_one = _jax if plan["framework"] == "jax" else _tensorflow
    for file in files:
        print(f"\n{BEGINS}{file.name}", file=sys.stderr, flush=True)
        try:
            compile_one(pickle.loads(file.read_bytes()), plan)
        except Exception as error:  # XLA may have got far enough, as when only a custom call's code is missing here
            print(f"\n{FAILED}{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        _keep(Path(plan["dump"]), file)


def _keep(dump: Path, recipe: Path) -> None:
    if dump.exists():
        dump.rename(dump.with_name(recipe.stem))


def _is_optimized(dump: Path) -> bool:
    """Whether XLA has written all of the optimized module, in which the entry comes last."""
    with contextlib.suppress(OSError):
        texts = [file.read_bytes() for file in dump.glob("*after_optimizations.txt")]
        return any(b"\n}" in text.partition(b"\nENTRY ")[2] for text in texts)
    return False


def _in_child(files: list[Path], plan: dict[str, Any], *, until_optimized: bool) -> bool:
    """Making machine code takes most of a compile, and only killing the process skips it. False on a crash."""
    child, dump = os.fork(), Path(plan["dump"])
    if not child:
        _compile_each(files, plan)
        os._exit(0)
    while not (ended := os.waitpid(child, os.WNOHANG if until_optimized else 0))[0]:
        if _is_optimized(dump):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            _keep(dump, files[0])
            return True
        time.sleep(_POLL_SECONDS)
    return ended[1] == 0


def main(plan_file: str) -> None:
    plan = json.loads(Path(plan_file).read_text())
    sys.path[:] = plan["path"]
    import_module(_LIBRARIES[plan["framework"]])  # once, and before a backend has started any thread
    if not hasattr(os, "fork"):
        _compile_each([Path(file) for file, _ in plan["recipes"]], plan)
        return
    for is_slow, group in itertools.groupby(plan["recipes"], key=lambda recipe: recipe[1]):
        files = [Path(file) for file, _ in group]
        for part in [[file] for file in files] if is_slow else [files]:
            if not _in_child(part, plan, until_optimized=is_slow):
                return


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # a framework takes a while to shut down
