"""The examples in the docs are what the commands print, with the exit status that they show."""

import doctest
import re
import shlex

import pytest
from samples import ROOT

from irlens.cli import commands
from irlens.cli.dumping import with_default_passes

PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# `$ echo $?` follows an example whose status is not 0.
EXAMPLE = re.compile(r"(?ms)^\$ irlens (.*?)\n(.*?)(?:^\$ echo \$\?\n(\d+)\n|(?=^\$ |^```))")


def blocks(language, *texts):
    return [block for text in texts or PAGES.values() for block in re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)]


def arguments_of(line):
    """Without a comment, a pipe or a redirection."""
    words = shlex.split(line, comments=True)
    return words[1 : next((at for at, word in enumerate(words) if word in ("|", ">")), None)]


SHOWN = [pytest.param(*example, id=example[0]) for text in PAGES.values() for example in EXAMPLE.findall(text)]
TYPED = sorted({line for block in blocks("sh") for line in block.splitlines() if re.match(r"irlens \w", line)})


@pytest.mark.parametrize(("command", "shown", "status"), SHOWN)
def test_an_example_is_part_of_the_output(command, shown, status, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = cli(*shlex.split(command))
    assert outcome.status == int(status or 0)
    printed = iter(line.rstrip() for line in outcome.out.splitlines())
    for line in shown.splitlines():
        assert line in ("", "…") or line in printed


@pytest.mark.parametrize("line", TYPED)
def test_a_command_to_type_runs_or_at_least_has_real_flags(line, cli, monkeypatch, tmp_path):
    name, *rest = arguments = arguments_of(line)
    monkeypatch.chdir(tmp_path)
    if any(word.startswith(("irlens/", "fixtures/")) for word in rest) and name not in ("capture", "open"):
        outcome = cli(name, *(ROOT / word if "/" in word else word for word in rest))
        assert outcome.status == 0, outcome.err
    else:
        monkeypatch.setattr("click.Path.convert", lambda _, value, *__: value)  # the reader's own files
        commands.command(name).make_context(name, with_default_passes(arguments)[1:])


@pytest.mark.parametrize("block", blocks("pycon"), ids=lambda block: block.splitlines()[1])
def test_a_python_example(block, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(block, {}, "docs", None, 0))
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
