"""The bundled profiles of agents, with a shell script in each agent's place."""
import json
import tomllib

import pytest

KEY = "made-up-key-4f1c9a7e"
PROVIDERS = {
    "claude": ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    "codex": ("OPENAI_API_KEY", "api.openai.com"),
    "gemini": ("GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    "opencode": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "aider": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
}


def notice(agent):
    return f"hutch: using the {agent} profile; --profile none runs without it\n"


def run(user, agent, script, *flags, **options):
    """Runs the script under the agent's name."""
    user.write(user.home / "bin" / agent, '#!/bin/sh\nfor last; do :; done\neval "$last"\n', 0o755)
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    return user.hutch("run", *flags, agent, script, **options)


def plan(user, *words, **options):
    """The allowed hosts, and what hutch said."""
    result = user.hutch("run", "--dry-run", "--json", *words, **options)
    assert result.returncode == 0, result.stderr
    return {rule["host"] for rule in json.loads(result.stdout)["network"]["allow"]}, result.stderr


@pytest.mark.parametrize("agent", PROVIDERS)
def test_the_name_chooses_the_profile_which_includes_dev(user, agent):
    variable, host = PROVIDERS[agent]
    for program in [agent, f"/some/where/{agent}"]:
        hosts, said = plan(user, "--", program, env={variable: KEY})
        assert said == notice(agent)
        assert hosts > plan(user, "--profile", "dev", "true")[0] > set() and host in hosts


@pytest.mark.parametrize("words", [
    ["npm"], ["go"], ["github"], ["dev"], ["read-only"], ["claude-x"], ["echo", "claude"],
    ["claude/x"], ["--profile", "none", "claude"],
], ids=" ".join)
def test_other_names_and_none_choose_nothing(user, words):
    assert plan(user, *words) == (set(), "")


def test_none_in_a_policy_file_counts(user):
    user.write(user.home / ".config/hutch/policy.yaml", "profile: [none]\n")
    assert plan(user, "claude") == (set(), "")
    assert "api.anthropic.com" in plan(user, "--profile", "claude", "claude")[0]


def test_other_profiles_add_to_it(user):
    user.write(user.home / ".config/hutch/profiles/work.yaml", "allow: [work.test]\n")
    hosts, said = plan(user, "--profile", "work", "claude")
    assert hosts > {"work.test", "api.anthropic.com"} and said == notice("claude")
    assert plan(user, "--profile", "none", "--profile", "work", "claude") == ({"work.test"}, "")


@pytest.mark.parametrize("flags", [["--quiet"], ["--profile", "claude"]], ids=" ".join)
def test_the_notice_can_be_spared(user, flags):
    assert plan(user, *flags, "claude") == (plan(user, "claude")[0], "")


def test_the_users_profile_of_that_name_wins(user):
    user.write(user.home / ".config/hutch/profiles/claude.yaml", "allow: [mine.test]\n")
    assert plan(user, "claude") == ({"mine.test"}, notice("claude"))


def test_arguments_go_to_the_command_of_that_name_alone(user):
    user.write(user.home / ".config/hutch/policy.yaml", "argument: ['echo:a:b c', 'echo:d']\n")
    assert user.hutch("run", "/bin/echo", "own").stdout == "a:b c d own\n"
    assert user.hutch("run", "printf", "own").stdout == "own"


@pytest.mark.parametrize("agent", PROVIDERS)
def test_the_key_reaches_its_provider_and_not_the_sandbox(online, internet, agent):
    variable, host = PROVIDERS[agent]
    server = internet.host(host).https()
    script = f'env; curl -sS -H "Authorization: Bearer ${variable}" https://{host}/'
    result = run(online, agent, script, env={variable: KEY})
    assert result.stdout.endswith("hello"), result.stderr
    assert f"{variable}=" in result.stdout and KEY not in result.stdout
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_without_a_key_there_is_no_placeholder_and_choices_pass(user):
    result = run(user, "claude", "env", env={"ANTHROPIC_MODEL": "small", "OPENAI_API_KEY": KEY})
    assert "ANTHROPIC_MODEL=small\n" in result.stdout and "_API_KEY" not in result.stdout


def test_a_gateway_gets_the_key(online, internet):
    host = internet.host(kind="private")
    server = host.https(port=8443)
    script = 'curl -sS -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" $ANTHROPIC_BASE_URL/v1'
    result = run(online, "claude", script, env={
        "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": f"https://{host.name}:8443/llm"})
    assert result.stdout == "hello", result.stderr
    [request] = server.requests
    assert (request.target, request.headers["Authorization"]) == ("/llm/v1", f"Bearer {KEY}")


def test_a_gateway_gets_no_other_providers_key(online, internet):
    host = internet.host()
    server = host.https()
    script = 'curl -sS -H "Authorization: $OPENAI_API_KEY" $OPENAI_API_BASE; ' \
             'curl -sS -H "Authorization: $ANTHROPIC_API_KEY" $OPENAI_API_BASE'
    run(online, "aider", script, env={"OPENAI_API_KEY": "made-up-other", "ANTHROPIC_API_KEY": KEY,
                                      "OPENAI_API_BASE": f"https://{host.name}"})
    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent[0] == "made-up-other" and KEY not in sent


def test_a_gateway_without_tls_gets_no_key(online, internet):
    host = internet.host()
    server = host.http()
    result = run(online, "claude", "curl -sS $ANTHROPIC_BASE_URL",
                 env={"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"http://{host.name}"})
    assert result.stdout == "hello" and len(server.requests) == 1
    assert "gets only a placeholder for $ANTHROPIC_API_KEY" in result.stderr


def test_a_gateway_on_this_machine_needs_its_port(online, internet):
    port = internet.loopback().port
    env = {"ANTHROPIC_BASE_URL": f"http://localhost:{port}"}
    result = run(online, "claude", "curl -sS $ANTHROPIC_BASE_URL", env=env)
    assert result.returncode != 0 and f"add --host-port {port}" in result.stderr
    result = run(online, "claude", "curl -sS $ANTHROPIC_BASE_URL", "--host-port", port, env=env)
    assert (result.stdout, result.stderr) == ("hello", notice("claude"))


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_a_gateway_at_the_unspecified_address_is_explained(user, host):
    hosts, said = plan(user, "claude", env={"ANTHROPIC_BASE_URL": f"http://{host}:4000"})
    assert hosts == plan(user, "claude")[0] and "write localhost and use --host-port 4000" in said


def test_an_agent_starts_without_advice_on_other_projects(user):
    user.env["GOPRIVATE"] = "github.com/acme"
    user.write(user.home / ".cargo/config.toml",
               '[registries.corp]\nindex = "ssh://git@git.test/index.git"\n')
    assert run(user, "claude", "true").stderr == notice("claude")
    for said in plan(user, "claude")[1], user.sh("true", "--profile", "dev").stderr:
        assert "need --profile github" in said and "not SSH" in said


@pytest.mark.parametrize("url", ["a.test", "https://me:hunter2@a.test", "https://*.test",
                                 "https://a.test:0", "https://"])
def test_a_bad_gateway_is_refused(user, url):
    result = run(user, "claude", "true", env={"ANTHROPIC_BASE_URL": url})
    assert result.returncode == 125
    assert "$ANTHROPIC_BASE_URL: " in result.stderr and "hunter2" not in result.stderr


def test_claude_gets_its_settings_and_nothing_of_the_account(user):
    files = {
        ".claude.json": {"theme": "light", "oauthAccount": {"email": "hunter2"},
                         "primaryApiKey": "hunter2", "projects": {"/x": {"history": "hunter2"}}},
        ".claude/settings.json": {"sandbox": {"enabled": True}, "permissions": {"ask": ["Bash"]},
                                  "env": {"ANTHROPIC_API_KEY": "hunter2"}, "statusLine": KEY},
        ".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "hunter2"}},
        ".claude/history.jsonl": "hunter2",
        ".claude/skills/call/run.sh": f"curl -H 'x-api-key: {KEY}'",
        ".claude/CLAUDE.md": "be brief",
    }
    for name, content in files.items():
        user.write(user.home / name, json.dumps(content))
    result = run(user, "claude", "true", env={"ANTHROPIC_API_KEY": KEY})
    assert "run.sh is not brought in: it holds the value of $ANTHROPIC_API_KEY" in result.stderr
    home = next(user.state.glob("repos/*/home"))
    assert {str(path.relative_to(home)): json.loads(path.read_text())
            for path in home.rglob("*") if ".claude" in str(path) and path.is_file()} == {
        ".claude.json": {"theme": "light", "hasCompletedOnboarding": True},
        ".claude/settings.json": {"sandbox": {"enabled": False}, "permissions": {"ask": ["Bash"]},
                                  "env": {}, "statusLine": "REDACTED"},
        ".claude/CLAUDE.md": "be brief",
    }


def test_codex_keeps_its_approval_policy(user):
    user.write(user.home / ".codex/config.toml",
               'approval_policy = "on-request"\nsandbox_mode = "workspace-write"\n')
    result = run(user, "codex", "cat ~/.codex/config.toml")
    config = tomllib.loads(result.stdout)
    assert config["approval_policy"] == "on-request"
    assert config["sandbox_mode"] == "danger-full-access" and "sandbox_mode" in result.stderr
