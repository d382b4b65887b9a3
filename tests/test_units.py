import pytest

from irlens import units


@pytest.mark.parametrize(
    ("number", "text"),
    [(999, "999 B"), (1000, "1,000 B"), (1024, "1 KiB"), (1002 * 2**20, "1,002 MiB"), (2**30 - 1, "1 GiB")],
)
def test_a_size_is_never_less_than_one_of_its_unit(number, text):
    assert units.size(number) == text
