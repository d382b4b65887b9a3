"""XLA's three records of fusion: the GPU's priority-fusion dump, the CPU's log, and the visualizer's frames."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable

from irlens.formats.content import Content
from irlens.ir.records import FusionRun, Merge, Refusal

MODULE_MARK = "irlens module: "
_STEP = re.compile(r'\b(fusion|producer_ineligible|update_priority) \{((?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+)\}')
_FIELD = re.compile(r'(\w++): ("(?:[^"\\]++|\\.)*+"|\S++)')
_OP = r"%?([\w.\-]++) = (\w++\[[^\]]*+\])?"
_LOG_LINE = re.compile(r"(?:(\d++) )?(?:\S*/)?instruction_fusion\.cc:\d++\] ++([^\n]*+)")
_LOGGED = {
    "considering": re.compile(rf"Considering fusion of: {_OP}"),
    "refused": re.compile(rf"not fusing operand {_OP}"),
    "operand": re.compile(rf"Operand \({_OP}"),
    "fusing": re.compile(rf"Fusing {_OP}"),
    "created": re.compile(rf"created new fusion: {_OP}"),
}
_LABEL = re.compile(
    r"(Not fusing|About to fuse|Fused|Ineligible|Rejected) \|([^|]*)\|(?: into \|([^|]*)\|)?(?: as |: )?(.*)", re.DOTALL
)
_MOST_FRAME_BYTES = 1 << 30


def read_priority_dump(content: Content) -> FusionRun:
    from irlens.dialects.hlo.syntax import unquote

    run = FusionRun(content.name)
    text = content.text.content
    queued: dict[str, tuple[float, float]] = {}
    for kind, body in _STEP.findall(text.partition("\nhlo_module_before_fusion")[0]):
        fields = {key: unquote(value) for key, value in _FIELD.findall(body)}
        producer = fields.get("producer_name", "")
        if kind == "fusion":
            run.steps.append(Merge(producer, fields.get("consumer_name", ""), fields.get("fusion_name", "")))
            queued.pop(producer, None)
        elif kind == "producer_ineligible":
            run.steps.append(Refusal(producer, None, fields.get("reason", "")))
            queued.pop(producer, None)
        else:
            # For a producer that is waiting to be fused, XLA gives the change in each time. Otherwise it gives the total.
            before = queued.pop(producer, (0, 0))
            try:
                fused, apart = (
                    start + float(fields.get(key, 0)) for start, key in zip(before, ("us_fused", "us_unfused"))
                )
            except ValueError:
                raise content.error(f"a time for '{producer}' is not a number") from None
            if fused > apart + 1e-9:
                reason = f"slower fused: {fused:.6g} us fused, {apart:.6g} us unfused"
            else:
                reason = ""  # this withdraws an earlier refusal
                queued[producer] = (fused, apart)
            run.steps.append(Refusal(producer, None, reason))
    return run


def _section(log: str, module: str) -> str:
    """A capture marks each part of its log with a module. A part with no mark may be any module's."""
    unnamed, *parts = f"\n{log}".split(f"\n{MODULE_MARK}")
    by_module: dict[str, list[str]] = {"": [unnamed]}
    for part in parts:
        name, _, lines = part.partition("\n")
        by_module.setdefault(name, []).append(lines)
    return "\n".join(by_module.get(module, by_module[""]))


def read_log(content: Content, module: str = "") -> list[FusionRun]:
    """Threads may compile at the same time, so each has its own run. One that a full log cut off is left out."""
    finished: list[FusionRun] = []
    open_runs: dict[str, tuple[FusionRun, str]] = {}
    for line in _section(content.text.content, module).split("\n"):
        if (at := line.find("instruction_fusion.cc:")) < 0 or not (logged := _LOG_LINE.search(line, max(at - 60, 0))):
            continue
        thread, message = logged.groups()
        run, consumer = open_runs.pop(thread) if thread in open_runs else (FusionRun(content.name), "")
        if message.startswith("Fusion count:"):
            finished.append(run)
            continue
        for kind, pattern in _LOGGED.items():
            if match := pattern.match(message):
                name = match[1]
                run.shapes[name] = (match[2] or "").replace("<=", "")
                if kind == "considering":
                    consumer = name
                elif kind == "refused":
                    run.steps.append(Refusal(name, consumer, message.partition(" because ")[2].rstrip()))
                elif kind == "fusing":
                    run.steps.append(Merge(name, consumer, consumer))
                elif kind == "created" and run.steps and isinstance(run.steps[-1], Merge):
                    run.steps[-1] = run.steps[-1]._replace(fusion=name)
                break
        open_runs[thread] = (run, consumer)
    return finished


def read_visualization(content: Content) -> FusionRun:
    run = FusionRun(content.name)
    consumer = ""
    try:
        labels = list(
            _archived_labels(content.data)
            if content.head.startswith((b"PK", b"#!"))
            else _page_labels(content.text.content)
        )
    except Exception as error:  # zipfile, sqlite3 and json each fail in many ways
        raise content.error(f"this fusion visualization cannot be read ({error})") from None
    for match in filter(None, (_LABEL.match(str(label)) for label in labels)):
        verb, producer, other, reason = match.groups()
        if verb == "About to fuse":
            consumer = other or ""
        else:
            run.steps.append(
                Merge(producer, consumer, other or "") if verb == "Fused" else Refusal(producer, other, reason)
            )
    return run


def _page_labels(page: str) -> Iterable[object]:
    frames, _ = json.JSONDecoder(strict=False).raw_decode(page.replace("\\'", "'").partition(" frames = ")[2])
    return (frame[1] for frame in frames)


def _archived_labels(data: bytes) -> Iterable[object]:
    import sqlite3
    import zipfile
    from contextlib import closing

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        name = "fusions.db" if "fusions.db" in archive.namelist() else "metadata.json"
        if archive.getinfo(name).file_size > _MOST_FRAME_BYTES:
            raise ValueError("it unpacks to more than 1 GiB")
        packed = archive.read(name)
    if name == "metadata.json":
        return [frame["label"] for frame in json.loads(packed)["frames"]]
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(packed)
        # A view could hold a query that never ends.
        if database.execute("select type from sqlite_master where name = 'frames'").fetchall() != [("table",)]:
            raise ValueError("it has no table of frames")
        return [label for (label,) in database.execute("select label from frames order by rowid")]
