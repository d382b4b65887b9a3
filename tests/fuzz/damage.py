"""Ways to damage text, protos and JSON. Each takes the data and a source of chance."""

import json
import re

from google.protobuf.message import Message
from samples import ROOT

from irlens.dialects.tensorflow.graphdef.protos import GraphDef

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
