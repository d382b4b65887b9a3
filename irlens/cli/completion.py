"""Tab completion. The scripts are Click's; a shell asks by running `irlens` with `_IRLENS_COMPLETE` set."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import click
from click.shell_completion import ShellComplete, get_completion_class, shell_complete, split_arg_string

from irlens.formats.saving import write_whole
from irlens.ir import IrlensError

_VARIABLE = "_IRLENS_COMPLETE"
# Under the home directory: the script, and the start-up file with the line that loads it.
_PLACES = {
    "bash": (".bash_completions/irlens.sh", ".bashrc", "source '{script}'"),
    "zsh": (".zfunc/_irlens", ".zshrc", "fpath+=~/.zfunc; autoload -Uz compinit; compinit"),
    "fish": (".config/fish/completions/irlens.fish", "", ""),
}


def users_shell() -> str:
    return Path(os.environ.get("SHELL", "powershell" if os.name == "nt" else "")).name.replace("pwsh", "powershell")


def script(root: click.Command, shell: str) -> str:
    completer = get_completion_class(shell)
    if completer is None:
        raise IrlensError(f"there is no tab completion for the shell '{shell}'. Set SHELL to bash, zsh or fish.")
    return completer(root, {}, "irlens", _VARIABLE).source()


def install(root: click.Command) -> str:
    shell = users_shell()
    text = script(root, shell)
    if shell not in _PLACES:
        raise IrlensError(f"add what `irlens --show-completion` prints to your profile for {shell}")
    name, start_up, line = _PLACES[shell]
    file = Path.home() / name
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, text.encode())
    if start_up:
        _add_once(Path.home() / start_up, line.format(script=str(file).replace("'", r"'\''")))
    return f"Wrote {file}. Tab completion works in the next {shell} that you start."


def _add_once(file: Path, line: str) -> None:
    if not file.exists() or line.encode() not in file.read_bytes():
        with file.open("a") as end:
            end.write(f"\n{line}\n")


def answer(root: click.Command) -> int:
    """Reply to a shell, and give the exit status."""
    first, _, second = os.environ[_VARIABLE].partition("_")
    if first == "complete":
        return _answer_old_script(root, second)
    instruction = f"{second}_source" if first == "source" else f"{first}_{second}"
    return shell_complete(root, {}, "irlens", _VARIABLE, instruction)


def _answer_old_script(root: click.Command, shell: str) -> int:
    """irlens 0.1 installed Typer's scripts, which ask in words of their own."""
    if shell == "bash":
        words = [*split_arg_string(os.environ.get("COMP_WORDS", "")), ""][: int(os.environ.get("COMP_CWORD", 1)) + 1]
    else:
        line = os.environ.get("_TYPER_COMPLETE_ARGS", "")
        words = split_arg_string(line) + ([""] if line.endswith(" ") else [])
    found = ShellComplete(root, {}, "irlens", _VARIABLE).get_completions(words[1:-1], "".join(words[-1:]))
    offers = [item.value for item in found if item.type == "plain"]
    if os.environ.get("_TYPER_COMPLETE_FISH_ACTION") == "is-args":
        return 0 if offers else 1
    if shell == "zsh":
        print(shlex.join(["compadd", "--", *offers]) if offers else "_files")
    else:
        print(*(offers if shell in ("bash", "fish") else (f"{offer}::: " for offer in offers)), sep="\n")
    return 0
