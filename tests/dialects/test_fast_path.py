"""The fast path for printed HLO gives what the full grammar gives, or leaves the computation to it."""

import random

import pytest
from samples import XLA, read

from irlens.dialects.hlo import outline
from irlens.ir import Body, IrlensError, Text

METADATA = [
    "",
    ', metadata={op_name="jit(f)/add"}',
    ', metadata={op_name="jit(f)/mul" source_file="m.py" source_line=7}',
    ', metadata={op_name="a}, b=c" source_file="m.py" source_line=8}',
    ', metadata={op_name="x[\\"k\\"] 100%done" scheduling_name="add.3"}',
    ',metadata={op_name="tight"}',
]
EXTRAS = [
    "",
    "",
    ", sharding={devices=[2]<=[2]}",
    ', backend_config={"note":"50% of %arg0"}',
    ', frontend_attributes={a="}"}',
    " // a comment, with %x in it",
]


def instruction(chance, name, earlier, callees):
    first, second = (f"%{chance.choice(earlier)}" for _ in range(2))
    shape = chance.choice(["f32[4]{0}", "bf16[2,3]", "(f32[4], /*index=1*/s32[])"])
    calls = [
        f"add({first}, {second})",
        f"add(f32[4]{{0}} {first}, f32[4]{{0}} {second})",
        f"negate({first}#1#0)",
        f"get-tuple-element({first}), index={chance.randrange(2)}",
        f"tuple({first}, {second}, /*index=2*/{first})",
        f"copy({first}), control-predecessors={{{second}}}",
        f"constant({chance.randrange(3)})",
    ]
    if callees:
        one, other = (f"%{chance.choice(callees)}" for _ in range(2))
        calls += [f"fusion({first}), kind=kLoop, calls={one}", f"while({first}), condition={one}, body={other}"]
    return f"%{name} = {shape} {chance.choice(calls)}{chance.choice(METADATA[: chance.choice([3, 3, 6])])}"


def computation(chance, name, callees):
    """Small, so that some are equal. Now and then one is faulty, or has an op under a computation's name."""
    names = [f"p{chance.randrange(99)}.{index}" for index in range(chance.randint(1, 2))]
    after = chance.choice(["", ", sharding={replicated}", ', frontend_attributes={of=" parameter(7)"}'])
    lines = [f"%{own} = f32[4] parameter({number}){after}" for number, own in zip(chance.sample([0, 1], 2), names)]
    for index in range(chance.randint(0, 3)):
        own = chance.choice([f"op.{index}"] * 30 + names[:1] + callees[:1])
        extra = chance.choice(EXTRAS) if chance.random() < 0.2 else ""
        lines.append(instruction(chance, own, names * 40 + ["missing"], callees) + extra)
        names.append(own)
    root = chance.randrange(len(lines) + 1)
    body = "".join(f"  {'ROOT ' if index == root else ''}{line}\n" for index, line in enumerate(lines))
    return f"%{name} (x: f32[4]) -> f32[4] {{\n{body}}}\n\n"


def described(computation):
    ops = [
        (op.name, op.kind, op.shape, op.callees, op.text, [(e.source.name, e.kind, e.element) for e in op.inputs])
        for op in computation.ops
    ]
    return ops, [op.name for op in computation.parameters], computation.root.name


def structure(module, body):
    forms = [(form.kind, form.shape, module.dialect.essentials(form)) for form in body.forms]
    return forms, list(map(list, body.operands)), body.elements, body.waits, list(body.parameters), body.root


def check(module, name):
    whole = module.parse(name)
    assert described(module[name]) == described(whole)
    assert structure(module, module.body(name)) == structure(module, Body.of(whole))
    assert list(module.names(name)) == [op.name for op in whole.ops]
    assert module.callees(name) == {op.position: op.callees for op in whole.ops if op.callees}
    by_grammar = [module._known_marks.parsed(op.text) for op in whole.ops]
    assert [(m.origin, m.stack) for m in module.marks(name)] == [(m.origin, m.stack) for m in by_grammar]
    assert [op.origin for op in module[name].ops] == [mark.origin for mark in by_grammar]


@pytest.mark.parametrize("seed", range(4))
def test_on_random_modules(write, seed):
    chance, names = random.Random(seed), [f"c.{index}" for index in range(250)]
    text = "".join(computation(chance, name, names[:index][:3]) for index, name in enumerate(names))
    module = read(write(f"HloModule m\n\n{text}ENTRY %main {{\n  %a = f32[] parameter(0)\n}}\n"))
    faulty = 0
    for name in names:
        try:
            module.parse(name)
        except IrlensError:
            faulty += 1
            assert module.printed(name) is None
        else:
            if not any(
                callee.name in names[:3] and not sound(module, callee.name)
                for op in module.parse(name).ops
                for callee in op.callees
            ):
                check(module, name)
    fast = [name for name in names if module.printed(name)]
    assert faulty and len(names) / 2 < len(fast) < len(names) - faulty


def sound(module, name):
    try:
        return bool(module.body(name))
    except IrlensError:
        return False


@pytest.mark.parametrize(
    "file", sorted(XLA.glob("*/*_optimizations.txt")), ids=lambda file: f"{file.parent.name}/{file.name}"
)
def test_on_real_dumps(file):
    module = read(file)
    for name in module:
        check(module, name)


def test_equal_bodies_are_one_and_keep_their_own_names_and_lines(write):
    def body(name, reducer, line):
        return (
            f"%{name} {{\n  %{name}.p = f32[4] parameter(0)\n  ROOT %{name}.r = f32[] reduce(%{name}.p, %{name}.p), "
            f'to_apply=%{reducer}, metadata={{source_file="m.py" source_line={line}}}\n}}\n\n'
        )

    reducers = "".join(
        f"%{name} {{\n  %a = f32[] parameter(0)\n  ROOT %b = f32[] {kind}(%a, %a)\n}}\n\n"
        for name, kind in (("sum", "add"), ("plus", "add"), ("most", "maximum"))
    )
    module = read(write(f"HloModule m\n\n{reducers}{body('f', 'sum', 3)}{body('g', 'plus', 4)}{body('h', 'most', 5)}"))
    assert module.body("f") is module.body("g") is not module.body("h")
    assert [(module.names(name)[1], module.marks(name)[1].source.line) for name in "fg"] == [("f.r", 3), ("g.r", 4)]


@pytest.mark.parametrize(
    "odd",
    [
        "",
        "%odd (p: f32[4]{0}) -> f32[4]{0} {\n  %p = f32[4] parameter(0)\n}\n\n",
        '%odd () -> f32[] {\n  %p = f32[] constant(0)\n}, execution_thread="host"\n\n',
        "%odd () -> f32[1] {\n  %p = f32[1] constant({0\n}\n\n  )\n}\n\n",
        "%odd () -> f32[] {\n%p = f32[] constant(0)\n}\n\n",
        "a line of a log\n\n",
        "// -----\n\n",
        "HloModule second\n\n",
    ],
)
def test_a_large_file_is_outlined_as_by_counting_braces(monkeypatch, odd):
    usual = [f"%c.{index} (p: f32[4]) -> f32[4] {{\n  %p = f32[4] parameter(0)\n}}\n\n" for index in range(9)]
    text = Text("m.txt", "".join(["HloModule m\n\n", *usual[:4], odd, *usual[4:8], "ENTRY ", usual[8]]))
    counted = outline.outline(text)
    monkeypatch.setattr(outline, "_COUNT_BRACES_BELOW", 0)
    assert outline.outline(text) == counted
