"""`login`: made once inside a sandbox, it serves every repository and is not the host's."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until

PROFILE = ("--profile", "tool")
FILE = "~/.tool/auth.json"


def write_profile(user, **keys):
    user.write(user.home / ".config/hutch/profiles/tool.yaml", json.dumps(keys))


@pytest.fixture
def other(user):
    """A second repository, and the profile."""
    write_profile(user, login=[FILE], seed=["~/.tool"])
    return user.make_repo(user.home / "other")


def log_in(token, **more):
    text = json.dumps({"token": token, **more})
    return f"mkdir -p ~/.tool; echo '{text}' >~/.tool/new; mv ~/.tool/new {FILE}"


def login_of(user, *flags, **options):
    return json.loads(user.ok(f"cat {FILE} 2>/dev/null || echo null", *PROFILE, *flags, **options))


def stored(user):
    return list(user.state.glob("logins/login-*"))


def sees(session, token):
    return lambda: session.works(f"grep -q {token} {FILE}")


def helpers_of(session):
    pid = session.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(child) for child in children
            if Path(f"/proc/{child}/comm").read_text() == "hutch-login\n"]


def test_a_login_serves_other_repositories_and_is_not_the_hosts(each_launch, other):
    user = each_launch
    hosts = user.write(user.home / ".tool/auth.json", '{"token": "host"}')
    assert login_of(user) is None
    user.ok(log_in("one") + "; echo hook >~/.tool/hooks", *PROFILE)
    assert login_of(user, cwd=other) == login_of(user, "--home", "fresh") == {"token": "one"}
    assert user.ok("ls ~/.tool", *PROFILE, cwd=other) == "auth.json\n"
    assert hosts.read_text() == '{"token": "host"}'
    [file] = stored(user)
    assert file.stat().st_mode & 0o777 == 0o600 and file.read_text().startswith("hutch login 1\n")


def test_commands_without_the_profile_neither_read_nor_set_it(user, other):
    user.ok(log_in("one"), *PROFILE)
    assert user.denied(f"cat {FILE}")
    user.ok(log_in("planted"))
    assert login_of(user) == {"token": "one"}


def test_a_refresh_reaches_running_sandboxes(user, other):
    user.ok(log_in("one"), *PROFILE)
    first, second = user.session(*PROFILE), user.session(*PROFILE, cwd=other)
    assert first.works(log_in("two"))
    wait_until(sees(second, "two"), "the second has it")
    assert second.works(f"""echo '{{"token": "three"}}' >{FILE}""")
    wait_until(sees(first, "three"), "the first has it")
    assert second.end() == first.end() == ""
    assert login_of(user) == {"token": "three"}


def test_it_stays_while_another_run_uses_the_same_home(user, other):
    user.ok(log_in("one"), *PROFILE)
    session = user.session(*PROFILE)
    assert login_of(user) == {"token": "one"}
    assert sees(session, "one")()
    session.end()
    assert user.denied(f"cat {FILE}")


def test_logging_out_holds(user, other):
    user.ok(log_in("one"), *PROFILE)
    session = user.session(*PROFILE, cwd=other)
    user.ok(f"rm {FILE}", *PROFILE)
    wait_until(lambda: session.works(f"test ! -e {FILE}"), "the other is logged out")
    session.end()
    assert login_of(user) is None and login_of(user, cwd=other) is None and not stored(user)


def test_a_refresh_survives_the_keepers_death(user, other):
    session = user.session(*PROFILE)
    [helper] = helpers_of(session)
    assert session.works(log_in("one"))
    session.process.kill()
    wait_until(lambda: not Path(f"/proc/{helper}").exists(), "hutch-login ends")
    assert login_of(user, cwd=other) == {"token": "one"}


@pytest.mark.parametrize("meanwhile, expected", [
    ("true", {"token": "unsaved"}), (log_in("newer"), {"token": "newer"}), (f"rm {FILE}", None),
    (log_in(""), {"token": "unsaved"}),
], ids=["nothing", "refresh", "logout", "refused-refresh"])
def test_what_a_killed_run_left_counts_unless_it_is_outdated(user, other, meanwhile, expected):
    user.ok(log_in("one"), *PROFILE)
    session = user.session(*PROFILE)
    os.kill(*helpers_of(session), signal.SIGKILL)
    assert session.works(log_in("unsaved"))
    assert "hutch-login was killed" in session.end()
    user.ok(meanwhile, *PROFILE, cwd=other)
    assert login_of(user) == login_of(user, cwd=other) == expected


def test_deleting_a_home_is_no_logout(user, other):
    user.ok(log_in("one"), *PROFILE)
    session = user.session(*PROFILE)
    os.kill(*helpers_of(session), signal.SIGKILL)
    session.end()
    shutil.rmtree(next(user.state.glob("repos/*/home")))
    assert login_of(user) == {"token": "one"}


@pytest.mark.parametrize("damage", [
    f"printf '{{\"tok' >{FILE}", f": >{FILE}", f"ln -sf HOST {FILE}", f"mkfifo x; mv x {FILE}",
    "mv ~/.tool ~/moved; ln -s $(dirname HOST) ~/.tool",
    f"""python3 -c 'print([0] * 200000)' >{FILE}""",
], ids=["cut", "empty", "link", "pipe", "linked-directory", "huge"])
def test_what_is_no_login_is_not_stored(user, other, damage):
    hosts = user.write(user.home / "elsewhere/auth.json", '{"token": "host"}')
    user.ok(log_in("one"), *PROFILE)
    user.ok(damage.replace("HOST", str(hosts)), *PROFILE)
    assert login_of(user, cwd=other) == login_of(user) == {"token": "one"}
    assert hosts.read_text() == '{"token": "host"}'


def test_only_the_named_keys_are_shared(user, other):
    write_profile(user, login=[FILE + "#token"])
    user.ok(log_in("one", plugin="mine"), *PROFILE)
    assert login_of(user, cwd=other) == {"token": "one"}
    user.ok(log_in("two"), *PROFILE, cwd=other)
    assert login_of(user) == {"token": "two", "plugin": "mine"}
    user.ok(f"echo {{}} >{FILE}", *PROFILE, cwd=other)
    assert login_of(user) == {"plugin": "mine"}


def test_a_newer_format_is_refused(user, other):
    user.ok(log_in("one"), *PROFILE)
    stored(user)[0].write_text("hutch login 2\n")
    result = user.sh("true", *PROFILE)
    assert result.returncode == 125 and "upgrade hutch" in result.stderr


@pytest.mark.parametrize("key", ["token", "own"])
def test_a_login_that_would_print_too_long_is_malformed(user, other, key):
    write_profile(user, login=[f"{FILE}#token"])
    user.ok(log_in("one"), *PROFILE)
    user.write("deep", json.dumps({"token": "one", key: "X"}).replace(
        '"X"', "[" * 2000 + "0," * 30000 + "0" + "]" * 2000))
    user.ok(f"cp deep {FILE}", *PROFILE)
    assert login_of(user) == login_of(user, cwd=other) == {"token": "one"}


@pytest.mark.parametrize("agent, path, shared, own", [
    ("codex", ".codex/auth.json", {"auth_mode": "chatgpt", "tokens": {"id_token": "x"}},
     {"agent_identity": "x"}),
    ("gemini", ".gemini/oauth_creds.json", {"refresh_token": "x", "expiry_date": 1790000000000},
     {"type": "external_account", "credential_source": {"file": "x"}}),
    ("opencode", ".local/share/opencode/auth.json",
     {"openai": {"type": "oauth", "access": "x"}, "google": {"type": "api", "key": "x"}},
     {"anthropic": {"type": "wellknown", "key": "X", "token": "x"}, "openrouter": "api"}),
], ids=["codex", "gemini", "opencode"])
def test_only_the_login_crosses(user, other, agent, path, shared, own):
    user.ok(f"mkdir -p $(dirname ~/{path}); cat >~/{path}", "--profile", agent,
            input=json.dumps({**shared, **own}))
    assert json.loads(user.ok(f"cat ~/{path}", "--profile", agent, cwd=other)) == shared
