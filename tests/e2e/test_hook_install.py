"""`hutch hook install` and `uninstall`, on the settings that users have."""
import json

import pytest

from harness import HUTCH

FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json",
         "gemini": ".gemini/settings.json", "cursor": ".cursor/hooks.json",
         "hermes": ".hermes/config.yaml"}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "their-hook"}]}
HERMES_ENTRY = (f'- command: "{HUTCH} hook hermes --block-only"', '  matcher: "terminal"',
                "  fail_closed: true")
OR_BLOCK = (""" || sh -c 'test -n "$HUTCH_SANDBOX" && grep -qs NoNewPrivs:.1 /proc/self/status"""
            " && exec cat >/dev/null; echo hutch failed >&2; false' || exit 2")
each_agent = pytest.mark.parametrize("agent", FILES)


def hook(user, *args, **options):
    result = user.hutch("hook", *args, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def group(tool, command, **more):
    return {"matcher": tool,
            "hooks": [{"type": "command", "command": f"{HUTCH} hook {command}", **more}]}


def test_each_agent_gets_its_layout(user):
    for agent in FILES:
        assert hook(user, "install", agent)["settings"] == str(user.home / FILES[agent])
    text = {agent: (user.home / file).read_text() for agent, file in FILES.items()}
    assert json.loads(text["claude"]) == {
        "hooks": {"PreToolUse": [group("Bash", f"claude{OR_BLOCK}", onFailure="block")]},
        "env": {"CLAUDE_CODE_SHELL_PREFIX": f"{user.home}/.claude/hooks/hutch-shell"}}
    assert json.loads(text["codex"]) == {
        "hooks": {"PreToolUse": [group("Bash", f"codex{OR_BLOCK}", onFailure="block")]}}
    assert json.loads(text["gemini"]) == {
        "hooks": {"BeforeTool": [group("run_shell_command", "gemini")]}}
    assert json.loads(text["cursor"]) == {"version": 1, "hooks": {"preToolUse": [
        {"command": f"{HUTCH} hook cursor --block-only", "matcher": "Shell", "failClosed": True}]}}
    assert text["hermes"].splitlines() == [
        "hooks:", "  pre_tool_call:", *(f"    {line}" for line in HERMES_ENTRY)]
    assert "trust" in hook(user, "install", "codex")["next"]


@each_agent
def test_it_is_idempotent_and_leaves_nothing(user, agent):
    changes = [hook(user, verb, agent)["changed"]
               for verb in ["uninstall", "install", "install", "uninstall", "uninstall"]]
    assert changes == [False, True, False, True, False]
    assert not list((user.home / FILES[agent]).parent.iterdir())


@pytest.mark.parametrize("agent, text", [
    ("claude", ""), ("claude", "{}"), ("claude", '{"env": {}, "hooks": {"PreToolUse": [ ]}}\n'),
    ("claude", '{\r\n\t"z": 1.10,\r\n\t"a": [1e3, 123456789012345678901234, "\\u00e9\\/"]\r\n}'),
    ("claude", json.dumps({"hooks": {"PreToolUse": [THEIRS], "Stop": []}, "env": {"A": "b"}},
                          indent=4)),
    ("gemini", '// top\n{\n  /* "hooks": { */ "url": "http://a.test" // last\n}\n// end\n'),
    ("gemini", '{\n  "hooks": {\n    // none yet\n  },\n}\n'),
    ("cursor", '{"version": 1}'), ("cursor", '{"hooks": {"stop": []}}'),
    ("hermes", "# mine\nmodel: 'x'  # this\nn: 010"), ("hermes", "hooks: {}  # none\nz: 1\n"),
    ("hermes", "hooks:\n  pre_tool_call: []\n"), ("hermes", "hooks:\nz: |\n  text\n"),
    ("hermes", "hooks:\n    on_session_end:\n    - command: a\n"),
    ("hermes", "hooks:\n  pre_tool_call:\n  # theirs\n  - command: a\n    timeout: 5\nz: 1\n"),
])
def test_nothing_is_lost(user, agent, text):
    path = user.write(user.home / FILES[agent], text, 0o640)
    assert hook(user, "install", agent)["changed"]
    installed = path.read_bytes().decode()
    rest = iter(installed)
    assert all(char in rest for char in text if char not in "{}[] "), installed
    assert f"{HUTCH} hook {agent}" in installed and not hook(user, "install", agent)["changed"]
    hook(user, "uninstall", agent)
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777) == (text, 0o640)


def test_later_changes_outlive_uninstall(user):
    path = user.write(user.home / FILES["claude"], '{"hooks": {}}')
    hook(user, "install", "claude")
    settings = json.loads(path.read_text())
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIRS["hooks"]
    user.write(path, json.dumps({**settings, "model": "new"}))
    hook(user, "uninstall", "claude")
    assert json.loads(path.read_text()) == {"hooks": {"PreToolUse": [THEIRS]}, "model": "new"}


@each_agent
def test_a_moved_hutch_is_updated(user, agent):
    path, moved = user.home / FILES[agent], user.home / "old place/hutch"
    user.mkdir(moved.parent)
    user.host(f"cp {HUTCH} '{moved}' && '{moved}' hook install {agent}")
    assert f"'{moved}' hook {agent}" in path.read_text()
    assert hook(user, "install", agent)["changed"]
    assert path.read_text().count(f" hook {agent}") == 1
    assert not any("old place" in file.read_text() for file in path.parent.rglob("*")
                   if file.is_file())


@pytest.mark.parametrize("agent, ending, had, has", [
    ("claude", "", {}, "block"), ("codex", " || exit 2", {}, "block"),
    ("codex", OR_BLOCK, {"onFailure": "continue"}, "continue")])
def test_an_earlier_entry_gets_what_it_lacks(user, agent, ending, had, has):
    def hooks(*entries):
        return {"PreToolUse": [THEIRS, *entries]}

    earlier = {"hooks": hooks(group("Bash", agent + ending, **had))}
    path = user.write(user.home / FILES[agent], json.dumps(earlier, indent=2))
    assert hook(user, "install", agent)["changed"] == (not had)
    assert json.loads(path.read_text())["hooks"] == hooks(
        group("Bash", agent + OR_BLOCK, onFailure=has))
    hook(user, "uninstall", agent)
    assert json.loads(path.read_text()) == {"hooks": hooks()}


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_failed_hook_passes_only_in_a_real_sandbox(user, agent):
    hook(user, "install", agent)
    settings = json.loads((user.home / FILES[agent]).read_text())
    script = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].replace(str(HUTCH), "false")
    for env in {}, {"HUTCH_SANDBOX": "from-a-dotenv-file"}:
        result = user.call(["sh", "-c", script], env=env)
        assert (result.returncode, result.stderr) == (2, "hutch failed\n")
    for isolation in "auto", "degraded":
        assert user.ok(script, "--isolation", isolation) == ""


def test_the_mode_can_change(user):
    for agent, flag, wraps in [("claude", "--wrap", True), ("claude", "--block-only", False),
                               ("hermes", "--block-only", False), ("hermes", "--wrap", True)]:
        assert hook(user, "install", agent, flag)["wraps"] == wraps
        text = (user.home / FILES[agent]).read_text()
        assert ("--block-only" in text) != wraps
        assert ("SHELL_PREFIX" in text) == (wraps and agent == "claude")


def test_a_link_stays_a_link(user):
    real = user.write(user.home / "dotfiles/gemini.json", '{"a": 1}\n')
    link = user.link(user.home / FILES["gemini"], "../dotfiles/gemini.json")
    hook(user, "install", "gemini")
    assert link.is_symlink() and "hook gemini" in real.read_text()
    hook(user, "uninstall", "gemini")
    assert link.is_symlink() and real.read_text() == '{"a": 1}\n'


@pytest.mark.parametrize("agent, variable, file", [
    ("claude", "CLAUDE_CONFIG_DIR", "settings.json"), ("codex", "CODEX_HOME", "hooks.json"),
    ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
    ("hermes", "HERMES_HOME", "config.yaml")])
def test_the_agents_variable_chooses_the_directory(user, agent, variable, file):
    hook(user, "install", agent, env={variable: user.home / "elsewhere"})
    assert (user.home / "elsewhere" / file).exists() and not (user.home / FILES[agent]).exists()


@pytest.mark.parametrize("agent, text, cause", [
    ("claude", '{\n  "a": tru }', "settings.json:2:8"), ("claude", "[]", "object"),
    ("claude", '{"hooks": []}', "hooks"), ("codex", '{"hooks": {"PreToolUse": {}}}', "array"),
    ("claude", '{"a": 1, "a": 2}', "twice"), ("claude", "{}\0", "NUL"),
    ("gemini", "[" * 999, "deep"),
    ("claude", '{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/bin/logger"}}', "--block-only"),
    ("cursor", '{"version": 2}', "version"), ("hermes", "a: [", "config.yaml:"),
    ("hermes", "hooks: {pre_tool_call: [{command: a}]}\n", "list"),
    ("hermes", "hooks: 5\n", "list"),
])
def test_what_it_cannot_edit_is_refused_untouched(user, agent, text, cause):
    path = user.write(user.home / FILES[agent], text)
    result = user.hutch("hook", "install", agent)
    assert result.returncode == 1 and cause in result.stderr
    assert path.read_text() == text and list(path.parent.iterdir()) == [path]


def test_usage_errors(user):
    for args in [[], ["install"], ["install", "emacs"], ["claude", "codex"],
                 ["install", "claude", "--wrap", "--block-only"]]:
        result = user.hutch("hook", *args)
        assert result.returncode == 2 and "hutch hook --help" in result.stderr
