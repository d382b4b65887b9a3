"""What a profile says about its device, in the statistics of the device's plane."""

from __future__ import annotations

import struct
from typing import NamedTuple

from irlens.formats import wire
from irlens.formats.content import Content
from irlens.formats.detect import is_trace
from irlens.ir.device import DeviceDescription

# The numbers of fields in `xplane.proto`.
_PLANES = 1
_PLANE_NAME, _STAT_METADATA, _STATS = 2, 5, 6
_STAT_ID, _DOUBLE, _UNSIGNED, _SIGNED, _TEXT, _REFERENCE = 1, 2, 3, 4, 5, 7
_ENTRY_KEY, _ENTRY_VALUE, _METADATA_NAME = 1, 2, 2


class _Stats(NamedTuple):
    numbers: dict[str, float]
    texts: dict[str, str]


def read_device(content: Content) -> DeviceDescription | None:
    """The first GPU or TPU whose plane describes it."""
    if is_trace(content):
        return None
    bare = None
    for plane in _messages(wire.fields(content.data), _PLANES):
        name = plane.text(_PLANE_NAME)
        if name.startswith(("/device:GPU", "/device:TPU")):
            described = _gpu(_stats(plane)) if "GPU" in name else _tpu(_stats(plane))
            if described.name or described.cores:
                return described
            bare = bare or described
    return bare


def _messages(parent: wire.Fields, number: int) -> list[wire.Fields]:
    return [wire.fields(value) for found, value in parent.values if found == number and isinstance(value, memoryview)]


def _stats(plane: wire.Fields) -> _Stats:
    names = {
        key: entry.message(_ENTRY_VALUE).text(_METADATA_NAME)
        for entry in _messages(plane, _STAT_METADATA)
        if isinstance(key := entry.first(_ENTRY_KEY), int)
    }

    def name_at(stat: wire.Fields, field: int) -> str:
        number = stat.first(field)
        return names.get(number, "") if isinstance(number, int) else ""

    stats = _Stats({}, {})
    for stat in _messages(plane, _STATS):
        name, double = name_at(stat, _STAT_ID), stat.first(_DOUBLE)
        number = stat.first(_UNSIGNED) or stat.first(_SIGNED)
        if isinstance(double, memoryview) and len(double) == 8:
            (number,) = struct.unpack("<d", double)
        if isinstance(number, int | float) and 1 <= number < 2**63:
            stats.numbers[name] = number
        stats.texts[name] = stat.text(_TEXT) or name_at(stat, _REFERENCE)
    return stats


def _gpu(stats: _Stats) -> DeviceDescription:
    numbers, texts = stats
    major, minor = (int(numbers.get(f"compute_cap_{part}", 0)) for part in ("major", "minor"))
    name = texts.get("gpu_device_name", "")
    if name.startswith("gfx"):  # ROCm gives the architecture for a name
        name, architecture = "", name.partition(":")[0]
    elif texts.get("device_vendor") == "AMD":
        architecture = {(9, 4): "gfx942", (9, 5): "gfx950"}.get((major, minor), f"gfx{major}.{minor}")
    else:
        architecture = f"sm_{major}.{minor}"
    return DeviceDescription(
        "the profile",
        "gpu",
        name=name,
        architecture=architecture if major else "",
        cores=int(numbers.get("core_count", 0)),
        clock=1e3 * numbers.get("clock_rate", 0),
        bandwidth=numbers.get("memory_bandwidth", 0),
        capacity=int(numbers.get("memory_size", 0)),
        is_from_profile=True,
    )


def _tpu(stats: _Stats) -> DeviceDescription:
    peak = 1e12 * stats.numbers.get("peak_teraflops_per_second", 0)
    return DeviceDescription(
        "the profile",
        "tpu",
        name=stats.texts.get("device_type_string", ""),
        bandwidth=1e9 * stats.numbers.get("peak_hbm_bw_gigabytes_per_second", 0),
        products=(("half", peak),) if peak else (),
        is_from_profile=True,
    )
