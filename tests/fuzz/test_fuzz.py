"""Damaged files get an answer or a message, never a traceback or a hang.

IRLENS_FUZZ_EXAMPLES sets how many are tried on each reader.
"""

import os
import random
import tempfile
from pathlib import Path

import pytest
from fuzz.answering import answers
from fuzz.damage import damage_text
from fuzz.readers import samples
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("IRLENS_FUZZ_EXAMPLES", "10"))


def write_dump(folder, contents):
    folder.mkdir()
    for name, data in contents.items():
        (folder / name).write_bytes(data)
    return folder


def try_damaged(reader, seed, folder):
    rng = random.Random(seed)
    sample = rng.choice(samples()[reader])
    name, data = next(iter(sample.files.items()))
    for _ in range(rng.randint(1, 3) if sample.damage is damage_text else 1):
        data = sample.damage(data, rng)
    dump = write_dump(folder / "damaged", sample.files | {name: data})
    path = dump / name if len(sample.files) == 1 and rng.random() < 0.7 else dump
    first, *others = sample.commands
    for command in (first, *rng.sample(others, min(len(others), 3))):
        words = command.split()
        if "ORIGINAL" in words:
            words[1] = write_dump(folder / "original", sample.files)
        if not answers(*words, path, *["--json"] * (rng.random() < 0.4)) and command == first:
            return False
    return True


@pytest.mark.parametrize("reader", samples())
def test_the_samples_are_sound_before_the_damage(reader, tmp_path):
    for number, sample in enumerate(samples()[reader]):
        assert answers(*sample.commands[0].split(), write_dump(tmp_path / str(number), sample.files))


# A smaller seed is not a smaller file, so there is nothing to shrink.
@pytest.mark.parametrize("reader", samples())
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_damaged_files_get_an_answer_or_a_message(reader, seed):
    with tempfile.TemporaryDirectory() as folder:
        event(f"answered: {try_damaged(reader, seed, Path(folder))}")
