"""A test that is wrongly called quick fails for lack of its framework. One that is wrongly left out would go unseen."""

import pytest
from quick import TESTS, can_be_imported, is_quick

SOURCE = """
import json
PROGRAM = "print(1)\\nimport os, {framework}"
def helper(): return run(PROGRAM)
def captured(): return helper()
def test_through_a_fixture(captured): ...
def test_directly():
    from {framework}.numpy import ones
def test_light(): return json.dumps("{framework}")
"""


@pytest.mark.parametrize("framework", ["jax", "tensorflow"])
def test_an_import_is_found_through_what_a_test_names(framework, write):
    file = write(SOURCE.format(framework=framework), "test_it.py")
    assert can_be_imported(file)
    tests = ("test_through_a_fixture", "test_directly", "test_light")
    assert [is_quick(file, test) for test in tests] == [False, False, True]
    assert not can_be_imported(write(f"import {framework}", "test_other.py"))


@pytest.mark.parametrize("name", ["tui/test_explorer.py", "cli/test_bad_input.py", "cli/test_help.py"])
def test_the_explorer_and_usage_errors_are_tested_at_the_lowest_versions(name):
    assert can_be_imported(TESTS / name)
