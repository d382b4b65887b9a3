"""Attributes nest as deep as the stated limit, in each dialect of MLIR."""

import pytest
from samples import read

LIMIT = 100
FILES = {
    "tfg": 'tfg.graph #tf_type.version<producer = 1> {{\n  %x, %c = Const name("x") {} : () -> (tensor<f32>)\n}}\n',
    "custom": "func.func @main() {{\n  %x = stablehlo.iota {} : tensor<f32>\n  return %x : tensor<f32>\n}}\n",
    "generic": 'func.func @main() {{\n  %x = "stablehlo.iota"() {} : () -> tensor<f32>\n  return %x : tensor<f32>\n}}\n',
}
BRACKETS = {
    "dictionaries": ("{a = ", "}"),
    "lists": ("[1, ", "]"),
    "angles": ("#d.a<", ">"),
    "mixed": ("[{a = #d.a<", ">}]"),
}


def nested(kind, depth):
    """With the dictionary around it, it nests `depth` deep."""
    opening, closing = BRACKETS[kind]
    times, rest = divmod(depth - 1, len(closing))
    return "[" * rest + opening * times + '"}>"' + closing * times + "]" * rest


@pytest.mark.parametrize("kind", BRACKETS)
@pytest.mark.parametrize("form", FILES)
def test_attributes_nest_to_the_limit_and_no_further(write, refused, form, kind):
    def file(depth):
        return write(FILES[form].format(f'{{deep = {nested(kind, depth)}, last = "z"}}'))

    module = read(file(LIMIT))
    attributes = module[module.entry].by_name["x"].attributes
    assert list(attributes) == ["deep", "last"] and attributes["last"].strip('"') == "z"
    if form == "tfg" and kind == "lists":
        expected = "}>"
        for _ in range(LIMIT - 1):
            expected = (1, expected)
        assert attributes["deep"] == expected
    elif form != "tfg" or kind != "mixed":
        assert attributes["deep"] == nested(kind, LIMIT)
    message = refused("stats", file(LIMIT + 1))
    assert "input.txt:2:" in message and "more than 100 deep" in message
