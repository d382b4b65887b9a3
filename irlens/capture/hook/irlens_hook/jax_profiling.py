"""Reports JAX's calls to the recorder, without making the program wait for any."""

from __future__ import annotations

import functools
import heapq
import re
import weakref
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .native_log import without_profiler_lines
from .process import Process
from .profiling import Recorder
from .wrapping import wrap

INPUT_MARK = "irlens input"
_PROBES = 8


def profile_jax(jax: Any, process: Process, most_seconds: float) -> None:
    profiler = import_module("jax._src.profiler")
    # JAX's own `start_trace` takes no options in 0.6.0, and `stop_trace` writes formats that are of no use here.
    native = getattr(profiler, "_profiler", None) or profiler.xla_client.profiler
    options = native.ProfileOptions()
    options.python_tracer_level = 0
    sessions: list[Any] = []

    def start() -> None:
        with without_profiler_lines(process.journal.scratch):
            sessions.append(native.ProfilerSession(options))

    def stop() -> bytes:
        with without_profiler_lines(process.journal.scratch):
            return bytes(sessions.pop().stop())

    recorder = Recorder(process.journal, "jax", start, stop, most_seconds)
    for owner in (jax.profiler, profiler):
        recorder.yield_to(owner, "start_trace")
    calls = _Calls(jax, process, recorder)
    wrap(import_module("jax._src.interpreters.pxla").ExecuteReplicated, "__call__", calls.on_python_call)
    for owner in (jax, import_module("jax._src.array").ArrayImpl):
        wrap(owner, "block_until_ready", calls.on_wait)
    process.input_span = functools.partial(jax.profiler.TraceAnnotation, INPUT_MARK)


class _Calls:
    """A first call, and any of a function with side effects, goes through Python. The others go through C++, which
    only calls a hook afterwards."""

    def __init__(self, jax: Any, process: Process, recorder: Recorder) -> None:
        self._jax, self._process, self._recorder = jax, process, recorder
        self._guard = process.journal.guard
        self._seen: weakref.WeakSet[Any] = weakref.WeakSet()
        self._hooked = False

    def on_python_call(self, call: Callable[..., Any], executable: Any, *args: Any) -> Any:
        run = None
        with self._guard("a profile"):
            name = re.sub(r"^jit\((.*)\)$", r"\1", executable.name)
            if self._recorder.usable and executable not in self._seen:
                self._seen.add(executable)
                self._recorder.forget(name)
            if self._recorder.wants(id(executable)) and self._process.wants(f"jit_{name}"):
                self._hook_fast_calls()
                run = self._recorder.enter(id(executable), name)
        results = None
        try:
            results = call(executable, *args)
            return results
        finally:
            if run:
                with self._guard("a profile"):
                    self._recorder.leave(run, self._probe(results))

    def _on_fast_call(self, theirs: Any, function: Any, args: Any, kwargs: Any, results: Any) -> None:
        if self._recorder.wants(id(function)):
            with self._guard("a profile"):
                name = getattr(function, "__name__", "")
                if not name or self._process.wants(f"jit_{name}"):
                    run = self._recorder.enter(id(function), name or "a compiled function", has_begun=True)
                    self._recorder.leave(run, self._probe(results))
        if theirs:
            theirs(function, args, kwargs, results)

    def _hook_fast_calls(self) -> None:
        """This is the hook that `jax_debug_nans` uses. It is set late, since JAX resets it when that option is set."""
        if self._hooked:
            return
        self._hooked = True
        with self._guard("the count of JAX's calls, so the profile may be too short"):
            api = import_module("jax._src.api")
            if hasattr(api, "_post_hook_state"):
                state = api._post_hook_state
                state.set_global(functools.partial(self._on_fast_call, state.get_global()))
            else:
                state = api.jax_jit.global_state()
                state.post_hook = functools.partial(self._on_fast_call, state.post_hook)

    def on_wait(self, wait: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """If a step donates all of its results to the next, this is the only moment at which they are seen ready."""
        result = wait(*args, **kwargs)
        with self._guard("a profile"):
            self._recorder.poll()
        return result

    def _probe(self, results: Any) -> Callable[[], bool] | None:
        """A test for the end of a run. It keeps a few of the smallest results, since a later call may donate some."""
        arrays = [leaf for leaf in self._jax.tree_util.tree_leaves(results) if hasattr(leaf, "is_ready")]
        smallest = heapq.nsmallest(_PROBES, reversed(arrays), key=lambda array: array.size)
        return functools.partial(_any_is_ready, smallest) if smallest else None


def _any_is_ready(arrays: list[Any]) -> bool:
    try:
        return any(not array.is_deleted() and array.is_ready() for array in arrays)
    except RuntimeError:  # another thread donated it just now
        return False
