"""Reading is linear. The measures are function calls and bytes held, which do not vary as times do."""

import cProfile
import gzip
import html
import io
import json
import pstats
import zipfile

import pytest

from irlens.formats.content import Content

LOG_LINE = "INFO compiling\n"


def hlo(size, name="m"):
    ops = "".join(f"  %v{i + 1} = f32[8]{{0}} sine(%v{i})\n" for i in range(size))
    return f"HloModule {name}\n\nENTRY %e {{\n  %v0 = f32[8]{{0}} parameter(0)\n{ops}}}\n"


def tfg(size):
    ops = "".join(f'  %v{i}, %c{i} = Placeholder name("v{i}") : () -> (tensor<8xf32>)\n' for i in range(size))
    return f"tfg.graph #tf_type.version<producer = 1, min_consumer = 0> {{\n{ops}}}\n"


def stablehlo(size):
    """No two of its lines have one form."""
    ops = "".join(f"    %{i + 1} = stablehlo.sine %{i} {{k = {i}}} : tensor<8xf32> loc(#loc{i})\n" for i in range(size))
    places = "".join(f'#loc{i} = loc("a.py":{i + 1}:1)\n' for i in range(size))
    return f"module {{\n  func.func @main(%0: tensor<8xf32>) {{\n{ops}    return %{size} : tensor<8xf32>\n  }}\n}}\n{places}"


def prefixed(text):
    return "".join(f"[rank0] 12:00:{at % 60:02} job| {line}\n" for at, line in enumerate(text.split("\n")))


def zipped(size):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number in range(size):
            archive.writestr(f"module_{number:04}.m.before_optimizations.txt", hlo(2))
    return packed.getvalue()


def trace(size):
    events = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/host:CPU"}}]
    for at in range(10 * size):
        op = {"hlo_op": f"v{at % 10}", "hlo_module": "m", "run_id": str(at // 10)}
        events.append({"ph": "X", "pid": 1, "tid": 1, "ts": 2 * at, "dur": 1, "name": op["hlo_op"], "args": op})
    return gzip.compress(json.dumps({"traceEvents": events}).encode())


LOGS = {
    "a log of TFG": lambda size: (LOG_LINE + tfg(2)) * size,
    "a log of StableHLO": lambda size: (LOG_LINE + stablehlo(2)) * size,
    "a thread": lambda size: f"See:\n```\n{hlo(2)}```\n" * size,
}
INPUTS = {
    **LOGS,
    "a prefixed log of HLO": lambda size: prefixed((LOG_LINE + hlo(2)) * size),
    "a prefixed module": lambda size: prefixed(tfg(10 * size)),
    "TFG in parts": lambda size: "// -----\n".join([tfg(2)] * size),
    "a string": lambda size: repr(hlo(10 * size)),
    "StableHLO": lambda size: stablehlo(10 * size),
    "HTML": lambda size: html.escape(stablehlo(10 * size)),
    "a fragment": lambda size: "".join(f"%v{i} = f32[8] fusion(%x{i}), calls=%f{i}\n" for i in range(10 * size)),
    "dangling inputs": lambda size: "".join(
        f'node {{ name: "v{i}" op: "Sin" input: "x{i}" input: "^y{i}" }}\n' for i in range(10 * size)
    ),
    "an archive": zipped,
    "a trace": trace,
}


@pytest.mark.parametrize("name", INPUTS)
def test_ten_times_the_size_takes_under_eleven_times_the_calls(cli, write, name):
    calls = []
    for size in (2, 6, 60):  # the first run pays for imports and the grammar
        file = write(INPUTS[name](size))
        with cProfile.Profile() as profile:
            assert cli("timeline" if name == "a trace" else "doctor", file).status == 0
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[2] < 11 * calls[1]


@pytest.mark.parametrize("name", LOGS)
def test_a_module_is_read_without_the_lines_before_it(cli, write, monkeypatch, name):
    """A search through long text is one call, however slow."""
    sizes, make = [], Content.__init__
    monkeypatch.setattr(Content, "__init__", lambda self, *given: make(self, *given) or sizes.append(self.size))
    file = write(LOGS[name](100))
    assert cli("doctor", file).status == 0
    assert sum(sizes) < 5 * file.stat().st_size
