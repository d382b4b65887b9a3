"""Statements by the MLIR grammar, and the fast path that gives what a parse of the whole text gives."""

import random
import re
import subprocess
import sys

import pytest

from irlens.dialects.stablehlo import printed, syntax
from irlens.ir import IrlensError, Text

OPS = [
    "stablehlo.add {a}, {b} : tensor<4xf32>",
    "stablehlo.dot_general {a}, {b}#1, contracting_dims = [1] x [0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>",
    "stablehlo.reduce({a} init: {b}) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>) -> tensor<f32>",
    '"stablehlo.abs"({a}) <{{k = [[1]]}}> {{note = "50% of {b} loc(x)"}} : (tensor<4xf32>) -> tensor<4xcomplex<f32>>',
    'stablehlo.custom_call @f({a}) {{note = "{b}"}} : (tensor<4xf32>) -> tensor<f32>',
    "acme.pick from = {a}, by = 2 : tensor<4xf32>",
    "acme.each({a} = {b}) : tensor<4xf32>",
    "acme.first {a} : f32 %z = acme.second {b} : f32",
    "acme.apply {a} {{ stablehlo.return {b} : f32 }} : f32",
    "acme.apply {a} {{\n  %i = acme.inner {b} : f32\n  stablehlo.return %i : f32\n}} : f32",
    "acme.long {a}\n    : tensor<4xf32>",
    "acme.odd (\n%i = acme.inner {b} : f32\n%j = {a}) : f32",
]
ENDINGS = ["", "", " loc(#loc3)", ' loc("f"(callsite("a.py":1:2 at #loc3)))', " // not %q", " loc(#a) // b)", " "]


def module(rng):
    lines = []
    for number in range(rng.randint(1, 8)):
        results = rng.choice([f"%{number}"] * 6 + [f"%{number}:2", f"%r,\n%{number}"])
        op = rng.choice(OPS).format(a=f"%{rng.randrange(20)}", b=f"%arg{rng.randrange(3)}")
        lines.append(f"  {results} = {op}{rng.choice(ENDINGS)}\n")
    tokens = re.findall(r"\s+|[%#@]?[\w.]+|.", "".join(lines))
    if rng.random() < 0.3:
        tokens[rng.randrange(len(tokens))] = rng.choice(["", *tokens])
    return f"func.func @main(%arg0: f32) -> f32 {{\n{''.join(tokens)}  return %0 : f32\n}}\n"


def outcome(parse, *arguments):
    try:
        return parse(*arguments)
    except IrlensError as error:
        return str(error)


def test_the_fast_path_agrees_with_a_whole_parse():
    rng, sound = random.Random(0), 0
    for _ in range(400):
        before, content = "\n" * rng.randrange(3), module(rng)
        text = Text("a.mlir", before + content)
        whole = outcome(syntax.parse, text, len(before), content)
        assert outcome(printed.parse_printed, text, len(before), len(text.content)) == whole, content
        sound += not isinstance(whole, str)
    assert sound > 300


def test_each_form_of_a_line_is_parsed_once(monkeypatch):
    lines = "".join(f"  %{n + 1} = stablehlo.add %{n}, %0 : tensor<{n % 3}xf32> loc(#loc{n})\n" for n in range(300))
    text = Text("a.mlir", f"func.func @main(%0: f32) -> f32 {{\n{lines}  return %0 : f32\n}}\n")
    parsed, statement = [], syntax._Reader._statement
    monkeypatch.setattr(syntax._Reader, "_statement", lambda *given: parsed.append(1) or statement(*given))
    (function,) = printed.parse_printed(text, 0, len(text.content)).statements
    assert len(function.regions[0].statements) == 301
    assert len(parsed) == 3 + 2  # the function and its return


@pytest.mark.parametrize(
    ("line", "operands", "types", "attributes"),
    [
        ("acme.x %a : f32, %b : i8 -> i1 {k}", ["%a", "%b"], ("i1",), {"k": "true"}),
        ("acme.cast %a : tensor<4xf32> to tensor<?xf32>", ["%a"], ("tensor<?xf32>",), {}),
        ("acme.fold %a, %b using acme.add n = -1 {k} : f32", ["%a", "%b"], ("f32",), {"n": "-1", "k": "true"}),
        ("acme.map ins(%a, %b : f32, f32) at [%c, 2] : () -> (i1, i8)", ["%a", "%b", "%c"], ("i1", "i8"), {}),
        (
            "acme.put into = %a, by = <@m, [{}]> : !acme.t<(a) -> b>",
            ["%a"],
            ("!acme.t<(a) -> b>",),
            {"by": "<@m, [{}]>"},
        ),
    ],
)
def test_custom_forms(line, operands, types, attributes):
    statement = syntax.parse_line(f"%0 = {line}")
    assert statement.operands == operands
    assert (statement.spelling.signature.types, statement.spelling.attributes()) == (types, attributes)


def test_no_other_grammar_is_built(write):
    file = write(
        "func.func @main(%x: tensor<f32>) {\n%0 = stablehlo.abs %x : tensor<f32>\nreturn %0 : tensor<f32>\n}\n"
    )
    script = (
        "import gc, sys, lark\nfrom irlens.cli.main import run\n"
        "assert run(['critical-path', sys.argv[1]]) == 0\n"
        "assert sum(isinstance(each, lark.Lark) for each in gc.get_objects()) == 1"
    )
    subprocess.run([sys.executable, "-c", script, file], check=True, capture_output=True)
