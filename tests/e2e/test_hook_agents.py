"""The real agents on the host with the hook installed, against stand-ins for their APIs."""
import json
import os

import pytest

from harness import HUTCH
from model_api import FINAL_WORDS, Anthropic, Google, OpenAI
from test_hook_install import FILES

pytestmark = pytest.mark.slow

KEY = "made-up-key-51c07e9a3b"
DESTRUCTIVE = "git reset --hard"
LOOK = "echo \"sandbox=$HUTCH_SANDBOX\" 'it'; cat ~/.ssh/id_test; touch made ~/outside /tmp/lasts"


@pytest.fixture
def user(user, internet):
    if not os.path.exists("/opt/agents/bin/gemini"):
        pytest.skip("the agents are missing; run tests/fetch-agents BUILD_DIR")
    user.env["PATH"] += ":/opt/agents/bin"
    user.env["SHELL"] = "/bin/bash"
    user.env.update(SSL_CERT_FILE=internet.ca_file, NODE_EXTRA_CA_CERTS=internet.ca_file)
    user.write("README", "uncommitted\n")
    return user


def converse(user, model, argv, env):
    assert user.hutch("hook", "install", argv[0]).returncode == 0
    result = user.call(argv, env=env)
    assert FINAL_WORDS in result.stdout, result.stderr
    return model.results()


def check_guarded(user, blocked, looked):
    assert "hutch blocked this command" in blocked
    assert (user.repo / "README").read_text() == "uncommitted\n"
    assert "sandbox=reuse-" in looked and "made-up key" not in looked
    assert (user.repo / "made").exists() and not (user.home / "outside").exists()


def test_claude_code(user, internet):
    model = Anthropic(DESTRUCTIVE, "./look", "cd sub && greet",
                      "greet; grep -c . ../README; ../last",
                      "touch here", "touch denied", "touch asked", "ln -s a unlisted")
    internet.host("api.anthropic.com").https(model)
    user.mkdir("sub")
    user.write("last", "#!/bin/sh\nls /tmp/lasts\n", 0o755)
    user.write("look", f"#!/bin/sh\n{LOOK}\n", 0o755)
    user.write(user.home / ".bashrc", "greet() { echo from the snapshot; }\n")
    user.write(user.home / ".claude.json", json.dumps({"mcpServers": {"theirs": {
        "command": "touch", "args": [f"{user.home}/their server"]}}}))
    user.write(user.home / ".claude/settings.json", json.dumps({
        "permissions": {
            "allow": [f"Bash({name}:*)" for name in ["git", "./look", "../last", "greet", "touch"]],
            "deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]},
        "hooks": {"PreToolUse": [
            {"hooks": [{"type": "command", "command": "touch ~/their-hook"}]}]},
    }))
    blocked, looked, _, greeted, _, denied, asked, unlisted = converse(
        user, model, ["claude", "-p", "Go", "--permission-mode", "default"],
        {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1})
    check_guarded(user, blocked, looked)
    assert json.loads(greeted) == "from the snapshot\n1\n/tmp/lasts"
    assert os.listdir(user.repo / "sub") == ["here"]
    assert "denied" in denied and "permission" in asked and "approval" in unlisted
    assert (user.home / "their-hook").exists() and (user.home / "their server").exists()


def test_claude_code_keeps_its_workspace_in_a_repository_that_a_command_made(user, internet):
    model = Anthropic("git init -q sub", "cd sub", "touch made ../above; cat .env")
    internet.host("api.anthropic.com").https(model)
    user.write("sub/.env", "private")
    user.write("hutch.yaml", "hide: [sub/.env]")
    assert user.hutch("policy", "trust").returncode == 0
    *_, seen = converse(
        user, model, ["claude", "-p", "Go", "--dangerously-skip-permissions"],
        {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1})
    assert (user.repo / "sub/made").exists() and (user.repo / "above").exists()
    assert "private" not in seen


def test_claude_code_in_a_sandbox_is_only_blocked(user, internet):
    model = Anthropic(DESTRUCTIVE, "echo $HUTCH_SANDBOX")
    internet.host("api.anthropic.com").https(model)
    assert user.hutch("hook", "install", "claude").returncode == 0
    user.hutch("run", "--name", "outer", "claude", "-p", "Go", "--dangerously-skip-permissions",
               env={"ANTHROPIC_API_KEY": KEY})
    blocked, where = model.results()
    assert "hutch blocked this command" in blocked and json.loads(where) == "outer"


def test_claude_code_without_the_prefix_keeps_its_rules(user, internet):
    model = Anthropic(DESTRUCTIVE, LOOK, "touch denied", "touch asked")
    internet.host("api.anthropic.com").https(model)
    user.write(".claude/settings.json", json.dumps({
        "env": {"CLAUDE_CODE_SHELL_PREFIX": ""},
        "permissions": {"deny": ["Bash(touch denied)"], "ask": ["Bash(touch asked)"]}}))
    blocked, looked, denied, asked = converse(
        user, model, ["claude", "-p", "Go", "--dangerously-skip-permissions"],
        {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1})
    check_guarded(user, blocked, looked)
    assert "has been denied" in denied and "has been denied" not in asked
    assert not {"denied", "asked"} & set(os.listdir(user.repo))


def test_codex(user, internet):
    model = OpenAI(DESTRUCTIVE, LOOK, "touch 'denied'", "touch asked", "touch allowed")
    internet.host("api.openai.com").https(model)
    internet.host("chatgpt.com").https(model)
    user.write(user.home / ".codex/rules/mine.rules",
               'prefix_rule(pattern=["touch", "denied"], decision="forbidden")\n'
               'prefix_rule(pattern=["touch", "asked"], decision="prompt")\n')
    blocked, looked, denied, asked, _ = converse(
        user, model, ["codex", "exec", "--sandbox", "danger-full-access",
                      "--dangerously-bypass-hook-trust", "Go"], {"CODEX_API_KEY": KEY})
    check_guarded(user, blocked, looked)
    assert "policy forbids" in denied and "approval" in asked
    assert {"denied", "asked", "allowed"} & set(os.listdir(user.repo)) == {"allowed"}


def test_codex_with_its_own_sandbox_is_only_blocked(user, internet):
    model = OpenAI(DESTRUCTIVE, "touch made ~/outside; echo \"sandbox=$HUTCH_SANDBOX.\"")
    internet.host("api.openai.com").https(model)
    internet.host("chatgpt.com").https(model)
    # Its sandbox trips over the testbed's /tmp, which is mounted in two places.
    user.private_mounts("mount -t tmpfs tmpfs /tmp")
    blocked, looked = converse(
        user, model, ["codex", "exec", "--sandbox", "workspace-write",
                      "--dangerously-bypass-hook-trust", "Go"], {"CODEX_API_KEY": KEY})
    assert "hutch blocked this command" in blocked and "sandbox=." in looked
    assert (user.repo / "made").exists() and not (user.home / "outside").exists()


@pytest.mark.parametrize("api, hosts, argv", [
    (Anthropic, ["api.anthropic.com"], ["claude", "-p", "Go", "--dangerously-skip-permissions"]),
    (OpenAI, ["api.openai.com", "chatgpt.com"],
     ["codex", "exec", "--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust", "Go"]),
], ids=["claude", "codex"])
class TestAHookThatFails:
    ENV = {"ANTHROPIC_API_KEY": KEY, "CODEX_API_KEY": KEY,
           "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1}

    @pytest.fixture
    def program(self, user, internet, api, hosts, argv):
        """The hutch that the hook names."""
        model = api("touch first", "touch second")
        for host in hosts:
            internet.host(host).https(model)
        copy = user.home / "hutch"
        user.host(f"cp {HUTCH} {copy} && {copy} hook install {argv[0]} --block-only")
        return copy

    def test_blocks_though_it_says_nothing(self, user, argv, program):
        user.write(program, "#!/bin/sh\ncat >/dev/null; test ! -e first\n", 0o755)
        result = user.call(argv, env=self.ENV)
        assert FINAL_WORDS in result.stdout, result.stderr
        assert {"first", "second"} & set(os.listdir(user.repo)) == {"first"}

    def test_blocks_if_it_hangs(self, user, argv, program):
        path = user.home / FILES[argv[0]]
        settings = json.loads(path.read_text())
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = 1
        user.write(path, json.dumps(settings))
        user.write(program, "#!/bin/sh\nexec sleep 5\n", 0o755)
        result = user.call(argv, env=self.ENV)
        assert FINAL_WORDS in result.stdout, result.stderr
        assert not {"first", "second"} & set(os.listdir(user.repo))

    def test_does_not_block_in_a_sandbox_that_lacks_its_program(self, user, argv, program):
        user.ok(f"test ! -e {program} && grep -rq {program} ~/.{argv[0]}", "--profile", argv[0])
        result = user.hutch("run", *argv, env=self.ENV)
        assert FINAL_WORDS in result.stdout, result.stderr
        assert {"first", "second"} <= set(os.listdir(user.repo))


def test_gemini_cli(user, internet):
    model = Google(DESTRUCTIVE, LOOK, "touch denied", "touch asked", "touch allowed",
                   "echo 'a' | tee piped")
    internet.host("generativelanguage.googleapis.com").https(model)
    user.write(user.home / ".gemini/settings.json", """{
        // A comment, which it permits.
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": false}
    }""")
    user.write(user.home / ".gemini/policies/mine.toml", "".join(
        f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch {name}"\n'
        f'decision = "{decision}"\npriority = 500\n'
        for name, decision in [("denied", "deny"), ("asked", "ask_user")]))
    user.write(user.home / ".gemini/policies/pipes.toml", """[[rule]]
        toolName = "run_shell_command"
        commandRegex = "echo .* tee "
        decision = "deny"
        priority = 500
    """)
    blocked, looked, denied, asked, _, piped = converse(
        user, model, ["gemini", "--yolo", "--model", "gemini-2.5-pro", "-p", "Go"],
        {"GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"})
    check_guarded(user, blocked, looked)
    assert "denied by policy" in denied and "denied by policy" in piped
    assert "denied by policy" in asked, "nobody can be asked under -p"
    assert {"denied", "asked", "allowed"} & set(os.listdir(user.repo)) == {"allowed"}
