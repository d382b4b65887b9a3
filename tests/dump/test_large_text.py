"""A large file is decoded in parts, whose ends may fall inside a character or a line break."""

import pytest

from irlens.formats.content import Content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_it_is_the_text_that_was_saved(tmp_path, encoding, shift):
    text = "x" * shift + "層😀\n" * 200_000
    (tmp_path / "file").write_text(text, encoding, newline="\r\n")
    assert Content(str(tmp_path / "file")).text.content == text
