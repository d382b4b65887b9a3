"""How long `capture --profile` records."""

from samples import capture

# Callbacks give the step a length that does not depend on the machine. The first argument is donated.
SLOW_STEP = """
import time, jax, jax.numpy as jnp

def pause(x):
    time.sleep(0.4)
    return x

def step(x):
    for _ in range(2):
        x = jax.pure_callback(pause, x, jnp.sin(x))
    return x

step, x = jax.jit(step, donate_argnums=0), jnp.ones(8)
for _ in range({calls}):
    x = step(x)
x.block_until_ready()
"""


def test_a_slow_step_gets_three_whole_runs_and_then_the_profiler_stops(ask, tmp_path):
    assert (
        "--profile-seconds"
        not in capture(tmp_path, SLOW_STEP.format(calls=9), "--profile", "--recompile-seconds=0").stderr
    )
    runs = ask("timeline", tmp_path / "dump")["runs"]
    assert 3 <= len(runs) < 9 and all(run["duration"] >= 0.8 for run in runs)


def test_the_bound_ends_a_profile_and_half_a_step_is_not_called_measured(ask, refused, tmp_path):
    options = ["--profile", "--profile-seconds=0.6", "--only=step", "--recompile-seconds=0"]
    done = capture(tmp_path, SLOW_STEP.format(calls=2), *options)
    assert "Raise --profile-seconds" in " ".join(done.stderr.split())
    path = ask("critical-path", tmp_path / "dump")
    assert path["cost"] != "measured" and any("no complete run" in note for note in path["notes"])
    assert "no complete run" in refused("critical-path", tmp_path / "dump", "--cost", "measured")


def test_a_step_that_comes_after_a_pause_is_recorded(ask, tmp_path):
    program = """import time, jax, numpy as np
step, x = jax.jit(lambda x: jax.numpy.tanh(x @ x) @ x), np.ones((300, 300), "f")
step(x).block_until_ready()
time.sleep(2.5)
for _ in range(5):
    step(x).block_until_ready()"""
    capture(tmp_path, program, "--profile", "--recompile-seconds=0")
    assert len(ask("timeline", tmp_path / "dump")["runs"]) >= 4


def test_a_profiler_that_cannot_start_costs_only_the_profile(ask, tmp_path):
    program = """import jax, numpy as np
taken = jax._src.profiler._profiler.ProfilerSession()
print(jax.jit(lambda x: jax.nn.softmax(x @ x).var())(np.ones((8, 8), "f")))"""
    done = capture(tmp_path, program, "--profile")
    assert (done.returncode, done.stdout) == (0, "0.0\n") and "Not captured: a profile" in done.stderr
    assert any(each["evidence"] == "xla" for each in ask("fusions", tmp_path / "dump")["boundaries"])
