"""TensorFlow's protocol buffers for types, shapes, tensors and attributes, as values of the model."""

from __future__ import annotations

import struct
import zlib
from functools import cache, lru_cache
from typing import Any

from irlens.dialects.tensorflow.dtypes import STRUCT_CODES, from_bits
from irlens.dialects.tensorflow.graphdef.protos import DATA_TYPES, AttrValue
from irlens.ir import Attribute, DType, FunctionRef, Shape, Tensor, Verbatim

_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}
# The field that holds a tensor's values, when `tensor_content` does not.
VALUE_FIELDS = {
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), "int_val"),
    **{"float32": "float_val", "float64": "double_val", "float16": "half_val", "bfloat16": "half_val"},
    **{"int64": "int64_val", "uint32": "uint32_val", "uint64": "uint64_val", "bool": "bool_val"},
}


@cache
def dtype_of(number: int) -> DType:
    if number not in DATA_TYPES:
        return DType(f"dtype_{number}")
    name = DATA_TYPES[number].removeprefix("DT_").lower()
    base = name.removesuffix("_ref")
    return DType(_RENAMED.get(base, base) + name[len(base) :])


def shape_of(proto: Any, dtype: str = "") -> Shape:
    return Shape(dtype, None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim))


def tensor_of(proto: Any, most_values: int = Tensor.MOST_VALUES) -> Tensor:
    shape = shape_of(proto.tensor_shape, dtype_of(proto.dtype))
    count = shape.count
    if count is None or count > most_values or shape.dtype not in VALUE_FIELDS:
        stored = proto.SerializeToString()
        return Tensor(shape, None, f"crc32 {zlib.crc32(stored):08x}", is_short=len(stored) < (count or 0))
    code, field = STRUCT_CODES[shape.dtype], VALUE_FIELDS[shape.dtype]
    if content := proto.tensor_content:
        if len(content) != count * struct.calcsize(code):
            return Tensor(shape, None)
        values = list(struct.unpack(f"<{count}{code}", content))
    else:
        # The last value listed stands for all the rest.
        values = list(getattr(proto, field))[:count]
        values += (values[-1:] or [0]) * (count - len(values))
    return Tensor(shape, tuple(from_bits(shape.dtype, v) for v in values) if field == "half_val" else tuple(values))


def _function_of(proto: Any) -> FunctionRef:
    return FunctionRef(proto.name, tuple(attributes_of(proto.attr).items()))


_DECODERS: dict[str, Any] = {
    "s": lambda data: data.decode(errors="backslashreplace"),
    "i": int,
    "f": float,
    "b": bool,
    "type": dtype_of,
    "shape": shape_of,
    "tensor": tensor_of,
    "func": _function_of,
    "placeholder": lambda name: Verbatim(f"${name}"),
}


def attribute_of(proto: Any) -> Attribute:
    kind = proto.WhichOneof("value")
    if kind is None:
        return Verbatim("unit")
    if kind == "list":
        return tuple(_DECODERS[field.name](item) for field, items in proto.list.ListFields() for item in items)
    value: Attribute = _DECODERS[kind](getattr(proto, kind))
    return value


@lru_cache(maxsize=1 << 12)
def _decoded(data: bytes) -> Attribute:
    return attribute_of(AttrValue.FromString(data))


def attributes_of(protos: Any) -> dict[str, Attribute]:
    """A graph has few distinct small values, so each is decoded once."""
    attributes = {}
    for key in sorted(protos):
        data = protos[key].SerializeToString()
        attributes[key] = _decoded(data) if len(data) < 256 else attribute_of(protos[key])
    return attributes


def registry_line(definition: Any) -> str:
    """An OpDef as a line of the registry."""
    defaults = {attr.name: attr.default_value.type for attr in definition.attr}
    words = [definition.name, "stateful" if definition.is_stateful else "pure"]
    for result in definition.output_arg:
        dtype = result.type or defaults.get(result.type_attr)
        parts = (
            result.name,
            result.type_attr or result.type_list_attr,
            dtype_of(dtype) if dtype else "",
            result.number_attr,
        )
        words.append(":".join(part.replace(" ", "_").replace(":", "_") for part in parts))
    return " ".join(word.replace(" ", "_") for word in words)
