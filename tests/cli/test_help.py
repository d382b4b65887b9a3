import pytest

from irlens.cli import commands

NAMES = commands.irlens().list_commands(None)


def test_every_command_stands_under_a_question_with_its_whole_description(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    sections = [section for section in cli("--help").out.split("\n\n") if section.splitlines()[0].endswith("?")]
    listed = " ".join(" ".join(sections).split())
    assert len(sections) > 4
    for name in NAMES:
        assert f"{name} {commands.command(name).help.splitlines()[0]}" in listed


@pytest.mark.parametrize(("name", "usage"), [("why", "PATH A B"), ("top", "[PATH]"), ("diff", "A [B]")])
def test_arguments_are_shown_as_they_are_typed(cli, name, usage):
    assert cli(name, "--help").out.startswith(f"Usage: irlens {name} [OPTIONS] {usage}\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["why"], "Missing argument 'PATH'"),
        (["capture"], "Missing argument 'COMMAND"),
        (["tpo"], "Did you mean 'top'?"),
        (["top", "--by", "layer"], "'layer' is not one of"),
        (["top", "--batch", "0"], "--batch"),
        ([], "Where do time and memory go?"),
    ],
)
def test_bad_usage_is_explained(cli, arguments, words):
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert words in outcome.err
