"""Completion, in each real shell and against what the commands say that they take."""
import re
from pathlib import Path

import pytest

from harness import Terminal

SHARE = "/opt/hutch/share"
# Each makes Ctrl-T print the line as it stands, and empty it.
SHELLS = {
    "bash": (["bash", "--noprofile", "-i"], ".bashrc", f"""
        . /usr/share/bash-completion/bash_completion
        . {SHARE}/bash-completion/completions/hutch
        bind -x '"\\C-t": printf "<<%s>>\\n" "$READLINE_LINE"; READLINE_LINE='
        PS1='ready$ '"""),
    "zsh": (["zsh", "-d", "-i"], ".zshrc", f"""
        fpath=({SHARE}/zsh/site-functions $fpath)
        autoload -U compinit; compinit -u -D
        show() {{ print -r -- "<<$BUFFER>>"; BUFFER= }}
        bindkey -e; zle -N show; bindkey '^T' show
        PS1='ready$ '"""),
    "fish": (["fish", "-i"], ".config/fish/config.fish", f"""
        set fish_complete_path {SHARE}/fish/vendor_completions.d $fish_complete_path
        function fish_prompt; echo -n 'ready$ '; end
        bind \\ct 'printf "<<%s>>\\n" (commandline); commandline ""'"""),
}
TYPED = {
    "hutch doc": "hutch doctor",
    "hutch image pru": "hutch image prune",
    "hutch run --dry": "hutch run --dry-run",
    "hutch run --home fr": "hutch run --home fresh",
    "hutch run --isolation=deg": "hutch run --isolation=degraded",
    "hutch run --profile untr": "hutch run --profile untrusted",
    "hutch run --hide READ": "hutch run --hide README",
    "hutch run --read=READ": "hutch run --read=README",
    "hutch run -w sou": "hutch run -w sources/",
    "hutch run --allow a:22 --env=A=1 sha256s": "hutch run --allow a:22 --env=A=1 sha256sum",
    "hutch run --quiet cat READ": "hutch run --quiet cat README",
    "hutch exec wo": "hutch exec workshop",
    "hutch exec workshop -- sha256s": "hutch exec workshop -- sha256sum",
    "hutch diff -- READ": "hutch diff -- README",
    "hutch hook install her": "hutch hook install hermes",
}


def offered(user, *words):
    kind, *lines = user.hutch("--complete", *words).stdout.splitlines()
    return kind, {line.partition("\t")[0] for line in lines}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in(user, shell):
    argv, settings, content = SHELLS[shell]
    user.write(user.home / settings, content + "\n")
    # Or fish would set about reading every manual page.
    user.mkdir(user.home / ".local/share/fish/generated_completions")
    user.mkdir(user.home / ".cache/fish/generated_completions")
    user.mkdir("sources")
    user.write("sound", "")
    user.create("workshop")
    terminal = Terminal(user, argv, columns=200,
                        env={"TERM": "dumb" if shell == "fish" else "xterm"})
    terminal.expect("ready$")
    completed = {}
    for typed in TYPED:
        terminal.send(typed + "\t\x14")
        terminal.expect("<<")
        completed[typed] = terminal.expect(">>").strip()
    assert completed == TYPED


def test_every_help_fits_a_terminal_of_80_columns(user):
    commands = offered(user, "")[1]
    assert "run" in commands
    for words in [[], *([command] for command in commands)]:
        lines = user.hutch(*words, "--help").stdout.splitlines()
        assert lines and [line for line in lines if len(line) > 80] == []


def test_every_command_offers_the_flags_of_its_help(user):
    listed = user.hutch("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    commands = offered(user, "")[1]
    assert commands == set(re.findall(r"^  (\S+)", listed, re.M))
    for command in commands:
        text = user.hutch(command, "--help").stdout
        usage = text.partition("\n\n")[0]
        verbs = set(re.findall(rf"hutch {command} ([a-z]+)\b", usage))
        named = set(re.findall(r"--[a-z-]+", usage) +
                    re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M))
        if verbs:
            assert offered(user, command, "") == ("words", verbs)
        flags = set()
        for words in [[command, verb] for verb in verbs] or [[command]]:
            flags |= offered(user, *words, "-")[1]
        assert named <= flags, command
        if command != "policy":
            assert flags - named <= {"--help", "--json", "--no-review", "--no-checkpoint"}, command


def test_a_name_that_could_add_a_line_is_not_offered(user):
    for name in "mine", "two\nlines", "red\x1b[31m":
        user.write(user.home / f".config/hutch/profiles/{name}.yaml", "")
    bundled = {path.stem for path in Path(SHARE, "hutch/profiles").iterdir()}
    assert offered(user, "run", "--profile", "")[1] == bundled | {"mine", "none"}


def test_completion_stores_nothing(user):
    assert offered(user, "image", "rm", "") == offered(user, "rm", "") == ("words", set())
    assert not user.state.exists()
