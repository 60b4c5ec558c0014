"""Named sandboxes: create, ls, inspect, stop, start and rm."""
import json
from pathlib import Path

import pytest

from boxes import nothing_is_left, refusal, restart, sleeper
from harness import Box, processes_with, wait_until
from hosts import ISOLATION


def test_a_sandbox_keeps_its_files_until_it_is_removed(user, box_flags):
    made = user.hutch("create", "--home", "fresh", "dev", *box_flags)
    assert (made.returncode, made.stdout) == (0, "") and "hutch exec dev" in made.stderr
    box = Box(user, "dev")
    box.ok("echo kept >~/file; echo gone >${TMPDIR:-/tmp}/file; mkdir -p ~/a/b; chmod 0 ~/a/b ~/a")
    sleeper(box, "7001")
    assert "already running" in box.do("start").stderr and processes_with("7001")

    box.do("stop")
    assert not processes_with("7001") and user.sandboxes()["dev"]["state"] == "stopped"
    assert "already stopped" in box.do("stop").stderr
    assert "`hutch start dev`" in refusal(user, "exec", "dev", "true", status=125)
    box.do("start", cwd="/")
    assert box.ok("cat ~/file; test ! -e ${TMPDIR:-/tmp}/file") == "kept\n"

    sleeper(box, "7001")
    box.do("rm")
    assert not processes_with("7001") and not list(user.state.glob("sandboxes/*"))
    assert nothing_is_left(user)
    user.create("dev", "--home", "fresh", *box_flags).ok("test ! -e ~/file")


def test_the_life_of_a_sandbox_in_each_launch(each_launch):
    box = each_launch.create("dev", "--home", "fresh")
    box.ok("echo kept > ~/file")
    sleeper(box, "7002")
    restart(box, env={"HUTCH_UID_MAP": None if each_launch.launch == "unmapped" else "0"})
    assert not processes_with("7002") and box.ok("cat ~/file") == "kept\n"
    assert (box.inspect()["fs_isolation"] == "mapped") == (each_launch.launch == "mapped")


def test_anyone_can_keep_a_sandbox(anyone):
    box = anyone.create("dev", "--home", "fresh")
    box.ok("echo kept > ~/file")
    restart(box)
    assert box.ok("cat ~/file; id -u") == f"kept\n{anyone.uid}\n"
    box.do("rm")
    assert nothing_is_left(anyone)


def test_an_idle_sandbox_stops_and_stays(user, box_flags):
    box = user.create("dev", "--idle", "50ms", *box_flags)
    wait_until(lambda: user.sandboxes()["dev"]["state"] == "stopped", "it has stopped")
    assert json.loads(box.do("start", "--json").stdout)["changed"]


@pytest.mark.mapped
def test_a_start_never_degrades_what_was_created_in_full(user):
    box = user.create("dev")
    box.do("stop")
    user.quirks = ["no-userns"]
    assert "cannot start dev" in refusal(user, "start", "dev")
    user.quirks = []
    box.do("start")


def test_ls_and_inspect_tell_what_a_sandbox_is(user, box_flags):
    made = user.hutch("create", "dev", "--json", "--publish", "0:3000", "--allow", "a.test",
                      "--env", "A=private", "--timeout", "90s", *box_flags)
    facts = json.loads(made.stdout)
    box = Box(user, "dev")
    assert facts == box.inspect() and "private" not in made.stdout
    assert (facts["state"], facts["kind"], facts["workspace"]) == (
        "running", "named", str(user.repo))
    assert facts["image"] == (box_flags[-1] if box_flags else None)
    assert bool(facts["image_id"]) == bool(box_flags)
    assert facts["limits"]["timeout_ms"] == 90000 and facts["fs_isolation"] == ISOLATION
    assert Path(f"/proc/{facts['pid']}").stat().st_uid == user.uid
    assert f"port 3000 at 127.0.0.1:{facts['publish'][0]['host_port']}" in box.do("inspect").stdout
    box.do("allow", "b.test")
    assert box.inspect()["policy"]["allow"] == ["a.test", "b.test"]

    box.do("stop")
    stopped = box.inspect()
    assert set(stopped) == set(facts) and stopped["gaps"] == facts["gaps"]
    assert (stopped["pid"], stopped["policy"]["allow"]) == (None, ["a.test"])

    user.session("--name", "a-throwaway-run", *box_flags)
    assert user.sandboxes()["a-throwaway-run"]["image"] == facts["image"]
    assert Box(user, "a-throwaway-run").inspect()["image_id"] == facts["image_id"]
    head, first, second = user.hutch("ls").stdout.splitlines()
    assert head.index("STATE") == first.index("running") == second.index("stopped")


@pytest.mark.parametrize("args, status, words", [
    (["create"], 2, "needs a NAME"),
    (["create", "../x"], 2, "NAME"),
    (["create", "."], 2, "NAME"),
    (["create", "x" * 64], 2, "NAME"),
    (["create", "dev", "bash"], 2, "hutch exec dev bash"),
    (["create", "dev", "--name", "x"], 2, "no --name"),
    (["create", "--reuse", "dev"], 2, "no --reuse"),
    (["create", "dev", "--report", "x"], 2, "hutch exec"),
    (["create", "dev", "--quiet", "--nope"], 2, "argument 3"),
    (["create", "dev", "--read", "/missing"], 1, "/missing"),
    (["create", "dev", "--secret", "UNSET@a.test"], 1, "$UNSET"),
    (["create", "dev", "--dry-run"], 0, ""),
    (["rm"], 2, "NAME"),
    (["rm", ".."], 2, "NAME"),
    (["rm", "dev"], 1, "no sandbox named dev exists; `hutch ls` lists them"),
    (["start", "a", "b"], 2, "one NAME"),
    (["inspect"], 1, "no sandbox"),
    (["ls", "dev"], 2, "hutch inspect dev"),
])
def test_what_makes_no_sandbox_leaves_nothing(user, args, status, words):
    assert words in refusal(user, *args, status=status)
    assert not list(user.state.glob("sandboxes/*")) and nothing_is_left(user)


@pytest.mark.parametrize("verb", ["create", "ls", "inspect", "start", "stop", "rm"])
def test_help(user, verb):
    assert user.hutch(verb, "--help").stdout.startswith(f"Usage: hutch {verb} ")
    assert f"\n  {verb} " in user.hutch("--help").stdout


def test_only_a_host_sandbox_shows_a_kind_of_home(user, box_flags):
    user.create("dev", *box_flags)
    assert ("\nhome " in user.hutch("inspect", "dev").stdout) == (not box_flags)


def test_a_name_belongs_to_one_sandbox(user):
    box = user.create("dev")
    assert "nearest is dev" in refusal(user, "exec", "deb", "true", status=125)
    for _ in "running", "stopped":
        assert "hutch rm dev" in refusal(user, "create", "dev")
        assert "exists" in refusal(user, "run", "--name", "dev", "true", status=125)
        box.do("stop")
    user.session("--name", "job")
    assert "is running" in refusal(user, "create", "job")
    assert "no further commands" in refusal(user, "exec", "job", "true", status=125)
    assert "no sandbox named none" in refusal(user, "rm", "job", "none", "dev")
    assert nothing_is_left(user)


def test_a_dot_is_the_sandbox_of_the_workspace(user):
    user.create("away", cwd=user.make_repo(user.home / "other"))
    user.create("one")
    user.create("two")
    assert "one, two" in refusal(user, "rm", ".")
    assert refusal(user, "exec", ".", "true", status=125).rstrip().endswith("them: one, two")
    assert json.loads(user.hutch("inspect", "--json").stdout)["name"] == "two"
    Box(user, "one").do("stop")
    here = Box(user, ".")
    assert "one is running" in here.do("start").stderr
    Box(user, "two").do("rm")
    here.do("stop")
    assert "`hutch start one`" in refusal(user, "exec", ".", "true", status=125)
    assert json.loads(here.do("start", "--json").stdout) == {
        "name": "one", "state": "running", "changed": True}
    assert here.ok("echo $HUTCH_SANDBOX") == "one\n"
