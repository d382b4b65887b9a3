"""Damaged files get an answer or a message, never a traceback or a hang.

IRLENS_FUZZ_EXAMPLES sets how many are tried on each reader.
"""

import gzip
import io
import json
import os
import random
import re
import signal
import struct
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pytest
from google.protobuf.message import Message
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st
from samples import FIXTURES, GRAPHS, ROOT, XLA, read, stage_file

from irlens.cli.main import run
from irlens.dialects.hlo import proto_schema
from irlens.dialects.tensorflow.graphdef.protos import Event, GraphDef, OpList, SavedModel
from irlens.formats.tfrecord import _masked_crc32c
from irlens.records import buffers_proto
from irlens.records.profile import xplane

EXAMPLES = int(os.environ.get("IRLENS_FUZZ_EXAMPLES", "10"))
DEMO = ROOT / "irlens" / "demo"
INTEGERS = [0, 1, 2, 3, 7, -1, -2, 2**31 - 1, 2**63 - 1, -(2**63)]
NUMBERS = [*(b"%d" % n for n in INTEGERS), b"9" * 30, b"9" * 400, b"9" * 5000, b"1e999", b"nan", b"", "²".encode()]
JSON_VALUES = [None, True, -1, 0, 10**400, 1e308, float("nan"), "", "x", "\ud800", [], [None], {}, {"x": None}]
TOKENS = [
    rb"[\w.%\-]+",
    rb"%[\w.\-]+",
    rb'"[^"\n]*"',
    rb"\w+\[[\d,]*\]|<[^<>\n]*>",
    rb"\{[^{}\n]*\}",
    rb"[\w\-]+(?=\()",
]


def damage_bytes(data, rng):
    at = rng.randrange(len(data) + 1)
    end = at + rng.choice([1, 2, 8, 60])
    other = rng.randrange(len(data) + 1)
    middle = rng.choice(
        [
            b"",
            data[at:end] * 2,
            data[other : other + end - at],
            rng.randbytes(end - at),
            bytes([rng.choice(b'{}()[]<>"\\')]),
        ]
    )
    return data[:at] if rng.random() < 0.15 else data[:at] + middle + data[end:]


def damage_lines(data, rng):
    lines = data.split(b"\n")
    a, b = rng.randrange(len(lines)), rng.randrange(len(lines))
    lines[a], lines[b] = rng.choice([(b"", lines[b]), (lines[a], lines[a] + b"\n" + lines[b]), (lines[b], lines[a])])
    return b"\n".join(lines)


def damage_tokens(data, rng, pattern=None, values=None):
    """One token, or each copy of it, becomes another of its sort, so that the file often still parses."""
    pattern = pattern or rng.choice(TOKENS)
    found = list(re.finditer(pattern, data))
    if not found:
        return data
    old, new = rng.choice(found), rng.choice(values or [match[0] for match in found])
    if rng.random() < 0.4:
        return re.sub(pattern, lambda match: new if match[0] == old[0] else match[0], data)
    return data[: old.start()] + new + data[old.end() :]


def damage_numbers(data, rng):
    """Numbers are grouped by the word before them, or line numbers and sizes would crowd out the rest."""
    groups = {}
    for match in re.finditer(rb"([A-Za-z_]*)[^A-Za-z_\d]{0,4}(\d+)", data):
        groups.setdefault(match[1], []).append(match)
    if not groups:
        return data
    group, number = rng.choice(list(groups.values())), rng.choice(NUMBERS)
    for match in group[::-1] if rng.random() < 0.4 and len(group) < 50 else [rng.choice(group)]:
        data = data[: match.start(2)] + number + data[match.end(2) :]
    return data


def damage_text(data, rng):
    return rng.choices([damage_bytes, damage_lines, damage_tokens, damage_numbers], [1, 1, 4, 4])[0](data, rng)


def kinds_with_rules(pattern):
    """The words that the analyses quote, among which is each op that they treat specially."""
    sources = sorted((ROOT / "irlens" / "analysis").rglob("*.py"))
    quoted = (text for file in sources for text in re.findall(r'"([\w\- ]+)"', file.read_text()))
    return sorted({word for text in quoted for word in text.split() if re.fullmatch(pattern, word)})


def damage_hlo_kinds(kinds, data, rng):
    """Ops get operands, shapes and attributes that were meant for another kind."""
    attributes = re.findall(rb", (?!metadata|calls|to_apply|body|condition)\w+=(?:\{[^{}]*\}|\w+)", data)

    def change(match):
        if rng.random() > 0.3:
            return match[0]
        operands = rng.choice([match[1], match[1], b"", match[1].partition(b",")[0], b", ".join([match[1]] * 3)])
        return b" %s(%s)%s" % (rng.choice(kinds).encode(), operands, rng.choice([b"", *attributes]))

    return re.sub(rb" [a-z\-]+\((%[^()]*)\)", change, data)


def damage_graph_kinds(kinds, data, rng):
    graph = GraphDef.FromString(data)
    for node in (*graph.node, *(node for function in graph.library.function for node in function.node_def)):
        if node.input and rng.random() < 0.3:
            node.op = rng.choice(kinds)
            node.input[:] = rng.choice([list(node.input), [], node.input[:1], node.input[::-1] * 2])
            node.attr.pop("_output_shapes", None)
    return graph.SerializeToString(deterministic=True)


def set_fields(message):
    for field, value in message.ListFields():
        yield message, field, value
        items = [value] if isinstance(value, Message | str | bytes | int | float) else value
        for item in (value[key] for key in sorted(value)) if hasattr(items, "keys") else items:
            if isinstance(item, Message):
                yield from set_fields(item)


def damage_message(message, rng):
    fields = list(set_fields(message))
    # Every field of the schema is as likely as the next, however seldom the file uses it.
    name = rng.choice(sorted({field.full_name for _, field, _ in fields}))
    alike = [found for found in fields if found[1].full_name == name]
    for owner, field, value in rng.sample(alike, min(len(alike), rng.choice([1, 1, 3, 1000]))):
        other = rng.choice(alike)[2]
        if isinstance(value, int) and not isinstance(value, bool):
            wide = field.cpp_type == field.CPPTYPE_INT64
            setattr(owner, field.name, rng.choice([other, *(n for n in INTEGERS if wide or 0 <= n < 2**31)]))
        elif isinstance(value, str | bytes):
            setattr(owner, field.name, rng.choice([other, other, value[: len(value) // 2], value * 2, value[:0]]))
        elif isinstance(value, Message) and value is not other and rng.random() < 0.7:
            value.ParseFromString(other.SerializeToString())
        elif hasattr(value, "keys") and value:
            del value[rng.choice(sorted(value))]
        elif hasattr(value, "extend") and value and rng.random() < 0.4:
            value.extend([rng.choice(list(value))])
        elif hasattr(value, "extend") and value and isinstance(value[0], int) and not isinstance(value[0], bool):
            wide = field.cpp_type == field.CPPTYPE_INT64
            value[rng.randrange(len(value))] = rng.choice([n for n in INTEGERS if wide or 0 <= n < 2**31])
        elif hasattr(value, "extend") and value:
            del value[rng.randrange(len(value))]
        else:
            owner.ClearField(field.name)


def damage_proto(kind, data, rng, write=lambda message: message.SerializeToString(deterministic=True)):
    message = kind.FromString(data)
    for _ in range(rng.randint(1, 3)):
        if message.ListFields():
            damage_message(message, rng)
    return damage_bytes(write(message), rng) if rng.random() < 0.2 else write(message)


def damage_json(data, rng):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            yield value, key
            yield from places(value[key])

    content = json.loads(data)
    owner, key = rng.choice(list(places(content)))
    owner[key] = rng.choice(JSON_VALUES)
    return damage_text(data, rng) if rng.random() < 0.2 else json.dumps(content).encode()


def event_file(graph):
    def record(message):
        data = message.SerializeToString()
        size = struct.pack("<Q", len(data))
        return size + struct.pack("<I", _masked_crc32c(size)) + data + struct.pack("<I", _masked_crc32c(data))

    events = Event(summary={"value": [{"tag": "loss"}]}), Event(graph_def=graph.SerializeToString())
    return b"".join(map(record, events))


def saved_model(graph):
    saved = SavedModel(saved_model_schema_version=1)
    meta = saved.meta_graphs.add()
    meta.graph_def.ParseFromString(graph)
    meta.meta_info_def.tags.append("serve")
    meta.meta_info_def.stripped_op_list.ParseFromString((DEMO / "four_branches.oplist").read_bytes())
    return saved


def profile(file, plane_name):
    """Two runs of a module's entry, one op after another."""
    module = read(file)
    space = xplane.messages()["XSpace"]()
    plane = space.planes.add(name=plane_name)
    for key, name in enumerate(["hlo_op", "hlo_module", "program_id", "run_id"], 1):
        plane.stat_metadata.add(key=key).value.name = name
    lines = [plane.lines.add(id=number, name=f"Stream #{number}", timestamp_ns=1000) for number in (1, 2)]
    for key, op in enumerate(module[module.entry].ops, 1):
        plane.event_metadata.add(key=key).value.name = op.name
        for number in (1, 2):
            ran = lines[key % 2].events.add(metadata_id=key, offset_ps=(number * 1000 + key) * 10**6, duration_ps=10**6)
            ran.stats.add(metadata_id=1, str_value=op.name)
            ran.stats.add(metadata_id=2, str_value="jit_step")
            ran.stats.add(metadata_id=3, int64_value=1)
            ran.stats.add(metadata_id=4, int64_value=number)
    return space.SerializeToString()


def tpu_profile(file):
    """A TPU names each event by its op's text, and has a line of its own for the modules that ran."""
    module = read(file)
    space = xplane.messages()["XSpace"]()
    plane = space.planes.add(name="/device:TPU:0")
    modules, *lines = (plane.lines.add(name=name) for name in ("XLA Modules", "XLA Ops", "Async XLA Ops"))
    plane.event_metadata.add(key=0).value.name = "jit_step(1)"
    modules.events.add(metadata_id=0, duration_ps=10**9)
    for key, op in enumerate(module[module.entry].ops, 1):
        plane.event_metadata.add(key=key).value.name = op.text.removeprefix("ROOT ")
        lines[key % 5 == 0].events.add(metadata_id=key, offset_ps=key * 10**6, duration_ps=10**6)
    return space.SerializeToString()


FRAMES = ["About to fuse |exp.1| into |div.1|", "Fused |exp.1| into |fusion.1|", "Not fusing |dot.1| into |exp.1| as a"]


def zipped_frames(labels):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("metadata.json", labels)
    return packed.getvalue()


def executor_log(graph):
    return "".join(
        f"2026-01-01 10:00:0{step}.{index:06}: I executor.cc:813] Process node: {index} step {step} "
        f"{{{{node {node.name}}}}} = {node.op}[]() device: /job:localhost/replica:0/task:0/device:CPU:0\n"
        for step in (1, 2)
        for index, node in enumerate(GraphDef.FromString(graph).node)
    ).encode()


class Sample(NamedTuple):
    """The first of `files` is damaged. The first of `commands` is always run, and some others if it answers."""

    files: dict[str, bytes]
    damage: Callable
    commands: list[str]


def files(*paths):
    return {path.name: path.read_bytes() for path in paths}


ANY_GRAPH = ["stats", "critical-path --cost time --slack", "doctor", "width --proof", "loops", "control-edges", "graph"]
HLO = [*ANY_GRAPH, "fusions", "memory", "diff ORIGINAL"]
TENSORFLOW = [*ANY_GRAPH, "diff ORIGINAL"]
MEASURED = ["timeline", "timeline --whole", "critical-path --cost measured", "doctor"]


@cache
def samples():
    graphs = [
        GRAPHS / "branches_nested.traced.pb",
        DEMO / "score_batches.traced.pb",
        DEMO / "score_batches.optimized.pb",
    ]
    branches = (DEMO / "four_branches.optimized.pb").read_bytes()
    softmax, loops, gpu = (
        stage_file("softmax-cpu", "cpu_after_optimizations.txt"),
        stage_file("loops-cpu"),
        XLA / "loops-h100",
    )
    buffers = [next((XLA / "softmax-cpu").glob(f"*{ending}.txt")) for ending in ("assignment", "live-range")]
    attention = files(*sorted(DEMO.glob("module_*fusion*")), *DEMO.glob("module_*after_optimizations.txt"))
    graph_def = partial(damage_proto, GraphDef)
    saved = saved_model(graphs[0].read_bytes())
    meta = saved.meta_graphs[0]
    labels = json.dumps({"frames": [{"label": label} for label in FRAMES]}).encode()
    as_text = partial(graph_def, write=lambda message: str(message).encode())
    return {
        "hlo text": [
            Sample(files(file), damage_text, HLO)
            for file in (
                softmax,
                loops,
                stage_file("sharded-h100", "before_optimizations.txt"),
                stage_file("sharded-h100"),
            )
        ],
        "hlo ops": [
            Sample(files(file), partial(damage_hlo_kinds, kinds_with_rules(r"[a-z]+(-[a-z]+)*")), HLO)
            for file in (softmax, loops, stage_file("sharded-h100"))
        ],
        "tensorflow ops": [
            Sample(files(file), partial(damage_graph_kinds, kinds_with_rules(r"_?[A-Z]\w+")), TENSORFLOW)
            for file in (*graphs, GRAPHS / "forward_mode.traced.pb")
        ],
        "hlo proto": [
            Sample(files(stage_file(*where)), partial(damage_proto, proto_schema.messages()["HloProto"]), HLO)
            for where in (("loops-cpu", "before_optimizations.hlo.pb"), ("sharded-h100", ".hlo.pb"))
        ],
        "tfg": [Sample(files(file.with_suffix(".mlir")), damage_text, TENSORFLOW) for file in graphs],
        "generic tfg": [Sample(files(GRAPHS / "loop_with_print.traced.generic.mlir"), damage_text, TENSORFLOW)],
        "graphdef": [Sample(files(file), graph_def, TENSORFLOW) for file in graphs],
        "graphdef text": [
            Sample({"g.pbtxt": str(GraphDef.FromString(branches)).encode()}, damage_text, TENSORFLOW),
            Sample({"g.pbtxt": graphs[0].read_bytes()}, as_text, TENSORFLOW),
        ],
        "containers": [
            Sample({"saved_model.pb": saved.SerializeToString()}, partial(damage_proto, type(saved)), TENSORFLOW),
            Sample({"g.meta": meta.SerializeToString()}, partial(damage_proto, type(meta)), TENSORFLOW),
            Sample({"events.out.tfevents.1": branches}, partial(graph_def, write=event_file), TENSORFLOW),
            Sample(files(DEMO / "score_batches.oplist", graphs[1]), partial(damage_proto, OpList), TENSORFLOW),
        ],
        "fusion records": [
            Sample(
                {"fusion.log": gzip.decompress((DEMO / "fusion.log.gz").read_bytes()), **attention},
                damage_text,
                ["fusions --all", "doctor"],
            ),
            Sample(
                files(*gpu.glob("*fusion_dump.txt"), *gpu.glob("*.0001.*"), stage_file("loops-h100")),
                damage_text,
                ["fusions --all", "doctor"],
            ),
        ],
        "fusion visualization": [
            Sample({f"main.module_0000.jit_step._fusion.{ending}": data, **files(softmax)}, damage, ["fusions --all"])
            for ending, data, damage in (
                ("html", f"<script>var frames = {json.dumps(list(enumerate(FRAMES)))};</script>".encode(), damage_text),
                ("pyz", zipped_frames(labels), damage_text),
                ("pyz", labels, lambda data, rng: zipped_frames(damage_json(data, rng))),
            )
        ],
        "memory and device records": [
            Sample(files(*buffers, softmax), damage_text, ["memory"]),
            Sample(files(*buffers[::-1], softmax), damage_text, ["memory"]),
            Sample(
                files(stage_file("loops-cpu", "after_optimizations.hlo.pb")),
                partial(damage_proto, buffers_proto.messages()["HloProto"]),
                ["memory"],
            ),
            Sample(files(*gpu.glob("*.pbtxt"), stage_file("loops-h100")), damage_text, ["critical-path --cost time"]),
        ],
        "out-of-memory message": [
            Sample(files(log), damage_text, ["memory", "doctor"]) for log in sorted(FIXTURES.glob("small/oom-*.log"))
        ],
        "manifest": [
            Sample(files(DEMO / "irlens.json", DEMO / "four_branches.traced.pb"), damage_json, ["ls", "doctor"])
        ],
        "profile": [
            Sample(
                {"host.xplane.pb": profile(softmax, plane), **files(softmax)},
                partial(damage_proto, xplane.messages()["XSpace"]),
                MEASURED,
            )
            for plane in ("/host:CPU", "/device:GPU:0")
        ],
        "tpu profile": [
            Sample(
                {"tpu.xplane.pb": tpu_profile(stage_file("loops-tpu")), **files(stage_file("loops-tpu"))},
                partial(damage_proto, xplane.messages()["XSpace"]),
                MEASURED,
            )
        ],
        "executor log": [
            Sample({"executor.log": executor_log(branches), "g.optimized.pb": branches}, damage_text, MEASURED[:2])
        ],
    }


@contextmanager
def watchdog():
    def stop(*_):
        pytest.fail("no answer after 20 seconds of processor time")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def answers(*arguments):
    """Whether the command gave an answer. If it gave none, it must have said why."""
    out, err = io.StringIO(), io.StringIO()
    with watchdog(), redirect_stdout(out), redirect_stderr(err):
        status = run([str(argument) for argument in arguments])
    if status:
        assert (status, out.getvalue()) == (2, "")
        assert re.search(r"^irlens: error: (?!out of memory)\S+ \S", err.getvalue(), re.MULTILINE), err.getvalue()
    elif "--json" in arguments:
        assert json.loads(out.getvalue(), parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))["schema"]
    else:
        assert out.getvalue()
    return not status


def write_dump(folder, contents):
    folder.mkdir()
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    return folder


def try_damaged(reader, seed, folder):
    rng = random.Random(seed)
    sample = rng.choice(samples()[reader])
    name, data = next(iter(sample.files.items()))
    for _ in range(rng.randint(1, 3) if sample.damage is damage_text else 1):
        data = sample.damage(data, rng)
    dump = write_dump(folder / "damaged", sample.files | {name: data})
    path = dump / name if len(sample.files) == 1 and rng.random() < 0.7 else dump
    first, *others = sample.commands
    for command in (first, *rng.sample(others, min(len(others), 3))):
        words = command.split()
        if "ORIGINAL" in words:
            words[1] = write_dump(folder / "original", sample.files)
        if not answers(*words, path, *["--json"] * (rng.random() < 0.4)) and command == first:
            return False
    return True


@pytest.mark.parametrize("reader", samples())
def test_the_samples_are_sound_before_the_damage(reader, tmp_path):
    for number, sample in enumerate(samples()[reader]):
        assert answers(*sample.commands[0].split(), write_dump(tmp_path / str(number), sample.files))


# A smaller seed is not a smaller file, so there is nothing to shrink.
@pytest.mark.parametrize("reader", samples())
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_damaged_files_get_an_answer_or_a_message(reader, seed):
    with tempfile.TemporaryDirectory() as folder:
        event(f"answered: {try_damaged(reader, seed, Path(folder))}")
