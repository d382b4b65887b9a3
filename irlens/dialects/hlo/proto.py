"""An HLO proto as HLO text, so that one reader serves both and every op has text to show."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from irlens.dialects.hlo.proto_schema import ALGORITHMS, PRECISIONS, TYPES, messages
from irlens.dialects.tensorflow.dtypes import from_bits
from irlens.formats import schema, wire
from irlens.formats.content import Content
from irlens.formats.detect import is_binary
from irlens.ir import IrlensError, Location, Text

_ROLES = {
    "fusion": ["calls"],
    "async-start": ["calls"],
    "while": ["body", "condition"],
    "select-and-scatter": ["select", "scatter"],
}
_LISTED_ROLES = {"conditional": "branch_computations", "custom-call": "called_computations"}
_ALWAYS_DIMENSIONS = ("broadcast", "reduce", "transpose", "reverse")
_MOST_PRINTED_VALUES = 10


def text_of_file(content: Content) -> Text:
    if is_binary(content):
        data = content.data
        message = messages()["HloModuleProto" if wire.fields(data, 1).text(1) else "HloProto"]
        proto = schema.parse_binary(message, data, content.name)
    else:
        wrapped = re.search(r"^\s*hlo_module\b", content.text.content, re.MULTILINE)
        proto = schema.parse_text(
            messages()["HloProto" if wrapped else "HloModuleProto"], content.text, skip_unknown=True
        )
    return text_of(getattr(proto, "hlo_module", proto), content.name)


def text_of(module: Any, file: str) -> Text:
    try:
        return Text(file, "\n".join(_lines(module)) + "\n", generated=True)
    except (KeyError, IndexError) as error:
        raise IrlensError(
            f"this HLO proto is damaged or cut short: it refers to {error}, which it lacks", Location(file)
        ) from None


def _name(name: str) -> str:
    name = re.sub(r"[^\w.\-]", "_", name, flags=re.ASCII)
    return f"%{name}" if re.match(r"[A-Za-z_]", name) else f"%_{name}"


def _string(text: str | bytes) -> str:
    data = text.encode() if isinstance(text, str) else text
    return '"' + re.sub(rb"[^ !#-\[\]-~]", lambda byte: b"\\%03o" % byte[0][0], data).decode() + '"'


def _list(numbers: Iterable[object]) -> str:
    return ",".join(map(str, numbers))


def _aliases(entries: Iterable[tuple[Iterable[int], int, Iterable[int]]]) -> str:
    listed = ", ".join(f"{{{_list(result)}}}: ({number}, {{{_list(part)}}})" for result, number, part in entries)
    return listed and f"{{{listed}}}"


def _lines(module: Any) -> Iterator[str]:
    schedule = {entry.key: entry.value.instruction_ids for entry in module.schedule.sequences}
    donated = _aliases(
        (entry.output_shape_index, entry.parameter_number, entry.parameter_shape_index)
        for entry in module.input_output_alias.entries
    )
    header = f"HloModule {_name(module.name)[1:]}" + (f", input_output_alias={donated}" if donated else "")
    yield f"{header}, is_scheduled=true" if schedule else header
    frames = module.stack_frame_index
    tables = {
        "FileNames": map(_string, frames.file_names),
        "FunctionNames": map(_string, frames.function_names),
        "FileLocations": (
            f"{{file_name_id={at.file_name_id} function_name_id={at.function_name_id} line={at.line}}}"
            for at in frames.file_locations
        ),
        "StackFrames": (
            f"{{file_location_id={at.file_location_id} parent_frame_id={at.parent_frame_id + 1}}}"
            for at in frames.stack_frames
        ),
    }
    for title, rows in tables.items() if frames.stack_frames else ():
        yield from ("", title, *(f"{number} {row}" for number, row in enumerate(rows, 1)))
    callees = {computation.id: _name(computation.name) for computation in module.computations}
    by_name = [c for c in module.computations if c.name == module.entry_computation_name]
    entry = by_name[0].name if by_name else {c.id: c.name for c in module.computations}[module.entry_computation_id]
    for computation in module.computations:
        # New XLA puts the computation's id in the upper half of an instruction's, but not in every reference to it.
        by_id = {op.id & 0xFFFFFFFF: op for op in computation.instructions}
        names = {number: _name(op.name) for number, op in by_id.items()}
        order = [by_id[number & 0xFFFFFFFF] for number in schedule.get(computation.id, ())]
        yield f"\n{'ENTRY ' * (computation.name == entry)}{_name(computation.name)} {{"
        for op in order if len(order) == len(by_id) else computation.instructions:
            root = "ROOT " if op.id & 0xFFFFFFFF == computation.root_id & 0xFFFFFFFF else ""
            operands, waits = (
                ", ".join(names[n & 0xFFFFFFFF] for n in ids) for ids in (op.operand_ids, op.control_predecessor_ids)
            )
            inside = op.parameter_number if op.opcode == "parameter" else operands
            inside = _literal(op) if op.opcode == "constant" else inside
            attributes = {**_attributes(op), **_calls(op, callees), "control-predecessors": waits and f"{{{waits}}}"}
            attributes |= {"metadata": _metadata(op.metadata), "backend_config": _backend_config(op, module)}
            listed = "".join(f", {key}={value}" for key, value in attributes.items() if value)
            yield f"  {root}{_name(op.name)} = {_shape(op.shape)} {_name(op.opcode)[1:]}({inside}){listed}"
        yield "}"


def _shape(shape: Any) -> str:
    dtype = TYPES.get(shape.element_type, f"type{shape.element_type}").lower().removesuffix("_type")
    if dtype in ("tuple", "buffer"):
        return ("b" if dtype == "buffer" else "") + f"({', '.join(map(_shape, shape.tuple_shapes))})"
    dynamic = [*shape.is_dynamic_dimension, *[False] * len(shape.dimensions)]
    dims = _list(
        "?" if size < 0 else f"<={size}" if bounded else size for size, bounded in zip(shape.dimensions, dynamic)
    )
    layout = shape.layout
    detail = ("T" if layout.tiles else "") + "".join(f"({_list(tile.dimensions)})" for tile in layout.tiles)
    detail += "".join(f"{key}({n})" for key, n in (("E", layout.element_size_in_bits), ("S", layout.memory_space)) if n)
    order = _list(layout.minor_to_major) + (f":{detail}" if detail else "")
    return f"{dtype}[{dims}]" + (f"{{{order}}}" if order else "")


def _literal(op: Any) -> str:
    dims, literal = list(op.shape.dimensions), op.literal
    if math.prod(dims) > _MOST_PRINTED_VALUES or len(dims) > 1:
        return "{...}"
    items = [
        str(value).lower()
        for key in ("preds", "s32s", "s64s", "u32s", "u64s", "u8s")
        for value in getattr(literal, key)
    ]
    items += [str(value - 256 * (value > 127)) for value in literal.s8s] + [f"{value:.17g}" for value in literal.f64s]
    for value in literal.f32s:
        exact = abs(value) < 1e38 and struct.pack("f", float(f"{value:.6g}")) == struct.pack("f", value)
        items.append(f"{value:.6g}" if exact else f"{value:.9g}")
    for dtype, data, digits in (("bfloat16", literal.bf16s, 4), ("float16", literal.f16s, 5)):
        items += [
            f"{from_bits(dtype, bits):.{digits}g}" for (bits,) in struct.iter_unpack("<H", data[: len(data) // 2 * 2])
        ]
    return "{...}" if len(items) != math.prod(dims) else f"{{{', '.join(items)}}}" if dims else items[0]


def _calls(op: Any, callees: dict[int, str]) -> dict[str, str]:
    names = [callees[number] for number in op.called_computation_ids]
    if op.opcode in _LISTED_ROLES and names:
        return {_LISTED_ROLES[op.opcode]: f"{{{', '.join(names)}}}"}
    roles = [] if op.opcode in ("async-done", "async-update") else _ROLES.get(op.opcode, ["to_apply"])
    # XLA prints a loop's condition first.
    return dict(sorted(zip(roles, names), key=lambda pair: pair[0] == "body"))


def _attributes(op: Any) -> dict[str, object]:
    ragged = op.ragged_dot_dimension_numbers
    dot = ragged.dot_dimension_numbers if ragged.lhs_ragged_dimensions else op.dot_dimension_numbers
    lists = {
        "dimensions": op.dimensions,
        "dynamic_slice_sizes": op.dynamic_slice_sizes,
        "slice_sizes": op.gather_slice_sizes,
        "fft_length": op.fft_length,
        **{
            f"{side}_{role}_dims": getattr(dot, f"{side}_{role}_dimensions")
            for side in ("lhs", "rhs")
            for role in ("batch", "contracting")
        },
        "lhs_ragged_dims": ragged.lhs_ragged_dimensions,
        "rhs_group_dims": ragged.rhs_group_dimensions,
        "source_target_pairs": [f"{{{pair.source},{pair.target}}}" for pair in op.source_target_pairs],
    }
    always = {
        "dimensions": op.opcode in _ALWAYS_DIMENSIONS,
        "lhs_contracting_dims": op.opcode == "dot",
        "rhs_contracting_dims": op.opcode == "dot",
    }
    attributes: dict[str, object] = {
        key: f"{{{_list(value)}}}" for key, value in lists.items() if value or always.get(key)
    }
    if op.opcode == "iota" and op.dimensions:
        attributes = {"iota_dimension": str(op.dimensions[0])}
    slices = ", ".join(f"[{s.start}:{s.limit}{f':{s.stride}' * (s.stride != 1)}]" for s in op.slice_dimensions)
    pads = op.padding_config.dimensions
    interior = any(pad.interior_padding for pad in pads)
    return attributes | {
        "index": str(op.tuple_index) * (op.opcode == "get-tuple-element"),
        "kind": re.sub(r"\W", "", op.fusion_kind),
        "direction": re.sub(r"\W", "", op.comparison_direction),
        "slice": slices and f"{{{slices}}}",
        "padding": "x".join(
            f"{p.edge_padding_low}_{p.edge_padding_high}" + f"_{p.interior_padding}" * interior for p in pads
        ),
        "window": _window(op.window.dimensions),
        "dim_labels": _labels(op.convolution_dimension_numbers) if op.HasField("convolution_dimension_numbers") else "",
        "feature_group_count": op.feature_group_count * (op.feature_group_count != 1),
        "batch_group_count": op.batch_group_count * (op.batch_group_count != 1),
        "custom_call_target": op.custom_call_target and _string(op.custom_call_target),
        "channel_id": op.channel_id,
        "output_to_operand_aliasing": _aliases(
            (each.output_shape_index, each.operand_index, each.operand_shape_index)
            for each in op.output_operand_aliasing
        ),
        "replica_groups": _replica_groups(op),
        "is_host_transfer": "true" if op.is_host_transfer else "",
        **(_precision(op.precision_config) if op.HasField("precision_config") else {}),
    }


def _precision(config: Any) -> dict[str, str]:
    precisions = _list(PRECISIONS.get(number, "DEFAULT").lower() for number in config.operand_precision)
    return {
        "operand_precision": f"{{{precisions}}}" if any(config.operand_precision) else "",
        "algorithm": ALGORITHMS.get(config.algorithm, "").lower().removeprefix("alg_") if config.algorithm else "",
    }


def _window(dimensions: Any) -> str:
    fields = {
        "size": ([d.size for d in dimensions], None),
        "stride": ([d.stride for d in dimensions], 1),
        "pad": ([f"{d.padding_low}_{d.padding_high}" for d in dimensions], "0_0"),
        "lhs_dilate": ([d.base_dilation for d in dimensions], 1),
        "rhs_dilate": ([d.window_dilation for d in dimensions], 1),
        "rhs_reversal": ([int(d.window_reversal) for d in dimensions], 0),
    }
    given = [
        f"{key}={'x'.join(map(str, values))}"
        for key, (values, usual) in fields.items()
        if any(v != usual for v in values)
    ]
    return f"{{{' '.join(given)}}}" if given else ""


def _labels(numbers: Any) -> str:
    def labels(tensor: str, **letters: str) -> str:
        places = {getattr(numbers, f"{tensor}_{field}_dimension"): letter for letter, field in letters.items()}
        places |= {axis: str(index) for index, axis in enumerate(getattr(numbers, f"{tensor}_spatial_dimensions"))}
        return "".join(places[axis] for axis in sorted(places))

    image = {"b": "batch", "f": "feature"}
    return f"{labels('input', **image)}_{labels('kernel', i='input_feature', o='output_feature')}->{labels('output', **image)}"


def _replica_groups(op: Any) -> str:
    iota, mesh = op.iota_collective_device_list, op.mesh_axes_replica_group_list
    if not iota.num_replica_groups:
        iota = op.collective_device_list.iota_replica_group_list
    if iota.num_replica_groups:
        order = f"T({_list(iota.iota_transpose_perm)})" if len(iota.iota_transpose_perm) > 1 else ""
        return f"[{iota.num_replica_groups},{iota.num_devices_per_group}]<=[{_list(iota.iota_reshape_dims)}]{order}"
    if axes := [(f"'{_name(axis.name)[1:]}'", axis.size) for axis in mesh.mesh.axes]:
        parts = ((axes[use.mesh_axis_index][0], use.sub_axis_info) for use in mesh.axes)
        used = _list(f"{name}:({part.pre_size}){part.size}" if part.size else name for name, part in parts)
        return f"mesh[{_list(f'{name}={size}' for name, size in axes)}] {{{used}}}"
    groups = _list(
        f"{{{_list(group.replica_ids)}}}" for group in (*op.replica_groups, *op.collective_device_list.replica_groups)
    )
    return groups and f"{{{groups}}}"


def _metadata(metadata: Any) -> str:
    fields = " ".join(
        f"{field.name}={_string(value) if isinstance(value, str) else value}" for field, value in metadata.ListFields()
    )
    return fields and f"{{{fields}}}"


def _backend_config(op: Any, module: Any) -> str:
    import json

    data = op.backend_config or op.backend_config_payload.value
    if not data and op.HasField("backend_config_payload") and module.payloads:
        data = module.payloads[op.backend_config_payload.id]
    try:
        is_json = isinstance(json.loads(data), dict) and data.isascii() and data[:1] + data[-1:] == b"{}"
    except (ValueError, RecursionError):
        is_json = False
    return str(data.decode()) if is_json else _string(data) if data else ""
