"""`seed` and `preset`: the user's settings come into the private home, and credentials do not."""
import json
import os
import shutil
import tomllib

import pytest

PROFILE = ("--profile", "tool")
TOKEN = "Zq81mTx07LwPa55vRk3Hc9Ye"


def write_profile(user, **keys):
    user.write(user.home / ".config/hutch/profiles/tool.yaml", json.dumps(keys))


@pytest.fixture
def seeded(user):
    write_profile(user, seed=["~/.tool/settings.json", "~/.tool/config.toml", "~/.tool/conf.yml",
                              "~/.tool/NOTES.md", "~/.tool/skills"])
    return user


def put(user, name, content, mode=0o644):
    text = content if isinstance(content, (str, bytes)) else json.dumps(content)
    return user.write(user.home / ".tool" / name, text, mode)


def cat(user, name, *flags, **options):
    return user.sh(f"cat ~/.tool/{name}", *PROFILE, *flags, **options)


def listing(user, *flags, **options):
    result = user.sh("cd ~/.tool; find . -type f | sort", *PROFILE, *flags, **options)
    return [line[2:] for line in result.stdout.splitlines()], result.stderr


def private_home(user):
    return next(user.state.glob("repos/*/home"))


@pytest.mark.parametrize("home", ["repo", "fresh"])
def test_seeds_arrive_and_the_hosts_copy_stays(seeded, each_launch, home):
    notes = put(seeded, "NOTES.md", "be brief\n")
    put(seeded, "skills/deploy/run", "#!/bin/sh\necho ran\n", 0o755)
    put(seeded, "history", "not named\n")
    script = ("cd ~/.tool; cat NOTES.md; skills/deploy/run; test ! -e history; "
              "echo more >>NOTES.md; echo new >skills/new")
    assert seeded.ok(script, *PROFILE, "--home", home) == "be brief\nran\n"
    assert notes.read_text() == "be brief\n"
    assert not (seeded.home / ".tool/skills/new").exists()
    kept = "be brief\nmore\n" if home == "repo" else "be brief\n"
    assert cat(seeded, "NOTES.md", "--home", home).stdout == kept
    assert not list(seeded.state.glob("runs/*+files"))


def test_each_repository_has_its_own_copy(seeded):
    put(seeded, "NOTES.md", "host\n")
    seeded.ok("echo changed >~/.tool/NOTES.md", *PROFILE)
    assert cat(seeded, "NOTES.md", cwd=seeded.make_repo(seeded.home / "other")).stdout == "host\n"


def test_host_changes_follow(seeded):
    put(seeded, "NOTES.md", "one\n")
    gone, edited = put(seeded, "skills/gone", "x"), put(seeded, "skills/edited", "x")
    seeded.ok("echo mine >~/.tool/skills/edited", *PROFILE)
    put(seeded, "NOTES.md", "two\n")
    put(seeded, "skills/added", "x")
    gone.unlink()
    edited.unlink()
    assert listing(seeded) == (["NOTES.md", "skills/added", "skills/edited"], "")
    assert cat(seeded, "NOTES.md").stdout == "two\n"


def test_a_file_changed_on_both_sides_keeps_both_versions(seeded):
    notes = put(seeded, "NOTES.md", "one\n")
    seeded.ok("echo mine >~/.tool/NOTES.md", *PROFILE)
    notes.touch()
    assert cat(seeded, "NOTES.md").stdout == "mine\n"
    put(seeded, "NOTES.md", "two\n")
    result = cat(seeded, "NOTES.md ~/.tool/NOTES.md.hutch-old")
    assert result.stdout == "two\nmine\n"
    assert "~/.tool/NOTES.md was changed both inside and on the host" in result.stderr


def test_settings_are_merged_key_by_key(seeded):
    def change_inside(settings):
        seeded.ok(f"echo '{json.dumps(settings)}' >~/.tool/settings.json", *PROFILE)

    put(seeded, "settings.json", {"model": "a", "ui": {"theme": "dark"}, "old": 1})
    change_inside({"model": "b", "ui": {"theme": "dark", "tips": False}, "old": 1})
    put(seeded, "settings.json", {"model": "a", "ui": {"theme": "light"}})
    result = cat(seeded, "settings.json")
    assert json.loads(result.stdout) == {"model": "b", "ui": {"theme": "light", "tips": False}}
    assert result.stderr == ""

    put(seeded, "settings.json", {"model": "c", "ui": {"theme": "light"}})
    result = cat(seeded, "settings.json")
    assert json.loads(result.stdout) == {"model": "c", "ui": {"theme": "light", "tips": False}}
    assert "hutch-old" in result.stderr
    assert json.loads(cat(seeded, "settings.json.hutch-old").stdout)["model"] == "b"


def test_nothing_is_written_when_nothing_changed(seeded):
    def stamps():
        return {path: path.stat().st_ctime_ns
                for path in [*private_home(seeded).glob(".tool/**/*"),
                             private_home(seeded).parent / "seeded"]}

    put(seeded, "settings.json", {"model": "a"})
    put(seeded, "skills/one", "x")
    seeded.ok("true", *PROFILE)
    before = stamps()
    seeded.ok("true", *PROFILE)
    assert len(before) == 4 and stamps() == before


def test_a_deleted_home_is_seeded_again(seeded):
    put(seeded, "settings.json", {"model": "a"})
    put(seeded, "NOTES.md", "x")
    seeded.ok("true", *PROFILE)
    shutil.rmtree(private_home(seeded))
    assert listing(seeded) == (["NOTES.md", "settings.json"], "")
    assert json.loads(cat(seeded, "settings.json").stdout) == {"model": "a"}


HARMLESS = {
    "model": "claude-opus-4-5-20251101",
    "env": {"MAX_THINKING_TOKENS": "1000", "SMALL_MODEL": "claude-3-5-haiku-20241022",
            "GITHUB_TOKEN": "${GITHUB_TOKEN}", "TOOLS": "/nix/store/0a1b2c3d4e5f6g7h8i9j-tools"},
    "provider": {"apiKey": "{env:MY_KEY}", "env_key": "MY_KEY", "url": "https://a.test:8443/v1"},
    "headers": {"Authorization": "Bearer ${MY_TOKEN}", "X-Team": "blue"},
    "permissions": {"deny": ["Bash(gh auth token:*)", "Read(./secrets/**)", "Read(**/*.key)"]},
    "hooks": [{"command": "jq -r '.tool_input | .key' | ssh-keygen --key ~/x && echo \"ok\""}],
    "bindings": [{"key": "ctrl+x"}],
    "temperature": 0.1,
}


def test_harmless_settings_are_left_alone(seeded):
    put(seeded, "settings.json", HARMLESS)
    result = cat(seeded, "settings.json")
    assert (json.loads(result.stdout), result.stderr) == (HARMLESS, "")


def test_credentials_are_taken_out_of_settings(seeded):
    put(seeded, "settings.json", {
        "env": {"API_KEY": "hunter2", "ODD_NAME": TOKEN, "DB": "postgres://me:hunter2@db/x",
                "EDITOR": "vi"},
        "apiKey": "hunter2",
        "note": f"ghp_{TOKEN}",
        "servers": {
            "one": {"url": f"https://a.test/s/{TOKEN}/mcp", "headers": {"X-A": "Bearer hunter2"}},
            "two": {"url": "https://a.test/mcp?token=hunter2&team=blue"},
            "three": {"command": "PASSWORD=hunter2 serve",
                      "args": ["--api-key", "hunter2", "--token=hunter2", TOKEN, "-v"]}}})
    result = cat(seeded, "settings.json")
    assert json.loads(result.stdout) == {
        "env": {"EDITOR": "vi"},
        "note": "REDACTED",
        "servers": {
            "one": {"url": "https://REDACTED", "headers": {}},
            "two": {"url": "https://a.test/mcp?token=REDACTED&team=blue"},
            "three": {"command": "PASSWORD=REDACTED serve",
                      "args": ["--api-key", "REDACTED", "--token=REDACTED", "REDACTED", "-v"]}}}
    assert "env.API_KEY" in result.stderr and "servers.three.args" in result.stderr
    stored = b"".join(path.read_bytes() for path in seeded.state.rglob("*") if path.is_file())
    assert b"hunter2" not in stored and TOKEN.encode() not in stored
    assert cat(seeded, "settings.json").stderr == ""


TOML = '''\
model = "one" # was "hunter2"
"quoted key" = 'C:\\path'
tui.theme = "dark"
when = 1979-05-27 07:32:00Z
text = """
two "lines"
[not.a.table]"""""
list = [ 1, [2.5, -inf], # why
  { a = true, b.c = "\\"#" },
]
[projects."/home/me/a.b"]
trust = "trusted"
[empty]
[[hooks.before]]
name = "a"
[[hooks.before.steps]]
run = "x"
[[hooks.before]]
name = "b"
[servers.one.env]
MODE = "fast"
'''


def test_toml_keeps_its_meaning_and_loses_its_credentials(seeded):
    put(seeded, "config.toml", TOML + f'API_TOKEN = "hunter2"\nOTHER = \'{TOKEN}\'\n')
    text = cat(seeded, "config.toml").stdout
    assert tomllib.loads(text) == tomllib.loads(TOML)
    assert "hunter2" not in text


@pytest.mark.parametrize("name, text", [
    ("settings.json", '{ // hunter2\n "model": "a//b", /* x */ "list": [1, true,],'
                      '"api-key": ["x=hunter2"], }'),
    ("conf.yml", "model: a//b # hunter2\nlist: [1, true]\napi-key:\n- x=hunter2\n"),
])
def test_comments_are_understood_and_dropped(seeded, name, text):
    put(seeded, name, text)
    assert json.loads(cat(seeded, name).stdout) == {
        "model": "a//b", "list": [1, True], "api-key": []}


@pytest.mark.parametrize("name, text", [
    ("settings.json", '{"a": '), ("conf.yml", "a: [\n"), ("config.toml", 'a = "open\n'),
    ("config.toml", "a = " + "[" * 100000), ("config.toml", "a." * 100000 + "a = 1"),
], ids=range(5))
def test_malformed_settings_stay_out(seeded, name, text):
    put(seeded, name, text)
    put(seeded, "NOTES.md", "x")
    names, said = listing(seeded)
    assert names == ["NOTES.md"] and f"~/.tool/{name} is not brought in: it is malformed" in said


@pytest.mark.parametrize("name, small, swelling", [
    ("settings.json", '{{"a": {}}}', '{"b": ' + "[" * 2000 + "0," * 30000 + "0" + "]" * 2000 + "}"),
    ("config.toml", "a = {}\n",
     f"[{'b' * 30000}]\n" + "".join(f"t{n}={{}}\n" for n in range(3000))),
], ids=["json", "toml"])
def test_settings_that_swell_when_printed_are_malformed(seeded, name, small, swelling):
    put(seeded, name, swelling)
    assert "is not brought in: it is over 1 MiB" in cat(seeded, name).stderr
    put(seeded, name, small.format(1))
    seeded.ok(f"cat >~/.tool/{name}", *PROFILE, input=swelling)
    put(seeded, name, small.format(2))
    result = cat(seeded, name)
    assert result.stdout.split() in (["a", "=", "2"], ["{", '"a":', "2", "}"])
    assert "hutch-old" in result.stderr


def test_only_the_named_keys_are_taken(user):
    write_profile(user, seed=["~/.tool/state.json#theme,absent"])
    put(user, "state.json", {"theme": "dark", "account": "me", "projects": {"/x": {}}})
    assert json.loads(cat(user, "state.json").stdout) == {"theme": "dark"}


def test_presets_apply_with_and_without_a_file_on_the_host(user):
    write_profile(user, seed=["~/.tool/config.toml"],
                  preset=['~/.tool/config.toml#box.mode="off"', "~/.tool/other.json#a.b=false"])
    assert json.loads(cat(user, "other.json").stdout) == {"a": {"b": False}}
    assert tomllib.loads(cat(user, "config.toml").stdout) == {"box": {"mode": "off"}}
    put(user, "config.toml", '[box]\nmode = "on"\nsize = 1\n')
    result = cat(user, "config.toml")
    assert tomllib.loads(result.stdout) == {"box": {"mode": "off", "size": 1}}
    assert '~/.tool/config.toml differs inside: box.mode="off"' in result.stderr


def test_key_files_and_hidden_files_stay_out_of_directories(seeded):
    for name in ["SKILL.md", ".env", "server.pem", ".git/config", "private.md"]:
        put(seeded, f"skills/a/{name}", "x")
    seeded.link(seeded.home / ".tool/skills/a/link", seeded.key)
    os.mkfifo(seeded.home / ".tool/skills/a/pipe")
    names, said = listing(seeded, "--hide", "~/.tool/skills/a/private.md")
    assert names == ["skills/a/SKILL.md"]
    assert "~/.tool/skills/a/link is not brought in: it leads to keys" in said


def test_dotfiles_may_be_links(seeded):
    dotfiles = seeded.home / "dotfiles"
    seeded.write(dotfiles / "tool/NOTES.md", "linked\n")
    seeded.write(dotfiles / "shared/SKILL.md", "x")
    seeded.link(seeded.home / ".tool", "dotfiles/tool")
    seeded.link(dotfiles / "tool/skills/shared", "../../shared")
    seeded.link(dotfiles / "tool/skills/loop", ".")
    seeded.link(dotfiles / "tool/skills/dangling", "nowhere")
    assert listing(seeded)[0] == ["NOTES.md", "skills/shared/SKILL.md"]
    assert cat(seeded, "NOTES.md").stdout == "linked\n"


def test_a_link_that_a_sandbox_made_in_the_dotfiles_leads_nowhere(seeded):
    dotfiles = seeded.make_repo(seeded.home / "dotfiles")
    diary = seeded.write(seeded.home / "diary", "private")
    seeded.link(seeded.home / ".tool/skills", dotfiles / "skills")
    seeded.ok(f"mkdir skills; ln -s {diary} skills/out; ln -s ../README skills/in", cwd=dotfiles)
    for cwd in [dotfiles, seeded.repo]:
        names, said = listing(seeded, cwd=cwd)
        assert names == [] and "~/.tool/skills/out is not brought in" in said


@pytest.mark.parametrize("trap", [
    "rm -r ~/.tool; ln -s {target} ~/.tool", "ln -sf {target}/NOTES.md ~/.tool/NOTES.md",
    "rm ~/.tool/NOTES.md; mkfifo ~/.tool/NOTES.md", "rm ~/.tool/NOTES.md; mkdir ~/.tool/NOTES.md",
    "chmod 0 ~/.tool",
])
def test_what_a_sandbox_leaves_in_the_way_is_not_followed(seeded, trap):
    victim = seeded.write(seeded.home / "target/NOTES.md", "untouched\n")
    put(seeded, "NOTES.md", "one\n")
    seeded.ok(trap.format(target=victim.parent), *PROFILE)
    put(seeded, "NOTES.md", "two\n")
    assert cat(seeded, "NOTES.md").stdout == "two\n"
    assert victim.read_text() == "untouched\n" and os.listdir(victim.parent) == ["NOTES.md"]


def test_limits_are_told(seeded):
    put(seeded, "NOTES.md", "x")
    put(seeded, "skills/small", "x")
    os.truncate(put(seeded, "skills/large", ""), (16 << 20) + 1)
    names, said = listing(seeded)
    assert names == ["NOTES.md", "skills/small"] and "large is not brought in: it is over" in said
    for number in range(9):
        os.truncate(put(seeded, f"skills/{number}", ""), 16 << 20)
    names, said = listing(seeded)
    assert names == ["NOTES.md"] and "~/.tool/skills is not brought in: the limit is" in said


def test_an_isolated_user_is_told_that_nothing_comes_in(seeded):
    put(seeded, "NOTES.md", "x")
    result = seeded.hutch("run", *PROFILE, "--isolate-user", "--dry-run", "true")
    assert result.returncode == 0 and "no settings are brought in" in result.stderr


@pytest.mark.parametrize("key, value", [
    ("seed", "/etc"), ("seed", "~/a/..#x"), ("seed", "~/a.md#x"), ("seed", "~/a.json#x,,y"),
    ("login", "~/a.toml#x"), ("preset", "~/a.json"), ("preset", "~/a.json#=1"),
    ("preset", "~/a.json#a=word"), ("base-url", "NAME"), ("base-url", "1@a.test"),
    ("argument", "word"), ("argument", "/bin/a:word"),
])
def test_bad_values_are_refused_with_their_place(user, key, value):
    write_profile(user, **{key: [value]})
    result = user.sh("true", *PROFILE)
    assert result.returncode == 125
    assert "tool.yaml:1:" in result.stderr and "expected" in result.stderr
