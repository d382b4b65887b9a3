"""Tells the quick tests, which need neither a framework nor a browser, from the rest by what their source imports.

The marker `not_quick` is for what the source cannot show, as when only irlens imports the framework.
"""

import ast
import re
from collections import ChainMap
from functools import cache
from pathlib import Path

TESTS = Path(__file__).parent
_PROGRAMS = [file.stem for file in (TESTS.parent / "fixtures" / "programs").glob("*.py")]
_HEAVY = ["flax", "jax", "jaxlib", "keras", "optax", "pandas", "playwright", "tensorflow", *_PROGRAMS]
# It is sought in text, so that it is also found in a program that a test writes.
_HEAVY_IMPORT = re.compile(rf"\b(?:import (?:\w+, )*|from )(?:{'|'.join(_HEAVY)})\b")


@cache
def _statements(file):
    return ast.parse(file.read_text("utf-8")).body


def _names_defined(node):
    if isinstance(node, ast.Assign):
        return [part.id for target in node.targets for part in ast.walk(target) if isinstance(part, ast.Name)]
    return [node.name] if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else []


def can_be_imported(file):
    for node in _statements(file):
        if isinstance(node, ast.Import | ast.ImportFrom):
            shared = TESTS / f"{getattr(node, 'module', None) or node.names[0].name}.py"
            if _HEAVY_IMPORT.match(ast.unparse(node)) or (shared.exists() and not can_be_imported(shared)):
                return False
    return True


@cache
def _definitions(file):
    """The source of a file's functions, classes and constants, with the line breaks in its strings made real."""
    sources = ((node, ast.unparse(node).replace(r"\n", "\n")) for node in _statements(file))
    return {name: source for node, source in sources for name in _names_defined(node)}


def _conftests(file):
    above = (folder / "conftest.py" for folder in file.parents if folder.is_relative_to(TESTS))
    return [conftest for conftest in above if conftest.exists()]


def is_quick(file, test):
    """Follows the test to the fixtures, functions and constants that it names, and on to theirs."""
    definitions = ChainMap(*map(_definitions, [file, *_conftests(file)]))
    reached = [test]
    for name in reached:
        source = definitions.get(name, "")
        words = set(re.findall(r"\w+", source))
        if _HEAVY_IMPORT.search(source) or "PROGRAMS" in words:  # the programs behind the fixtures all use a framework
            return False
        reached += [word for word in words if word in definitions and word not in reached]
    return True
