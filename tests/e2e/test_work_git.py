"""Everyday git in a sandbox: plain checkouts, worktrees, submodules and the user's settings."""

import os

import pytest

from harness import processes_with, wait_until

AUTHOR = "Test User <test@example.invalid>\n"
LAST_AUTHOR = "git log -1 --format='%an <%ae>'"
STATUS = "git status --ignored --untracked-files=all"
# Either side of 16, past which the other worktrees are closed as a whole.
WORKTREE_COUNTS = [3, 18]

DAY_OF_WORK = """
git switch -qc "$TOPIC"
echo one >notes && git add notes && git commit -qm notes
echo two >notes && git stash -q && test "$(cat notes)" = one
git stash pop -q && git commit -qam 'more notes'
git remote add "$TOPIC" "$REMOTE"
git push -qu "$TOPIC" "$TOPIC"
"""
LAUNCHER_HISTORY = """
mkdir -p .vscode
echo old | tee .envrc >.vscode/tasks.json
git add .envrc .vscode && git commit -qm launchers
git switch -qc ahead
echo new | tee .envrc >.vscode/tasks.json
git commit -qam 'change the launchers'
git switch -qc behind HEAD~
echo work >work && git add work && git commit -qm work
"""


def configure(user, text):
    with open(user.home / ".gitconfig", "a") as file:
        file.write(text)


def add_worktrees(user, count):
    user.host(f"for n in $(seq {count}); do git worktree add -q ../tree$n; done")
    return [user.home / f"tree{n + 1}" for n in range(count)]


def add_submodule(user):
    configure(user, '[protocol "file"]\nallow = always\n')
    origin = user.make_repo(user.home / "library")
    user.host(f"git submodule -q add {origin} vendor/library && git commit -qm library")
    return origin


def bare_remote(user):
    user.host("git init -q --bare remote.git", cwd=user.home)
    return user.home / "remote.git"


def files_below(path):
    return sorted(path.rglob("*"))


def assert_pushed(user, place, topic, remote):
    assert user.host(LAST_AUTHOR, cwd=place) == AUTHOR
    assert user.host("git rev-parse --abbrev-ref @{upstream}", cwd=place) == f"{topic}/{topic}\n"
    assert user.host("git rev-parse HEAD", cwd=place) == user.host(
        f"git rev-parse {topic}", cwd=remote)


def assert_worktrees_whole(user, trees):
    listed = user.host("git worktree list --porcelain")
    assert "prunable" not in listed
    for tree in trees:
        assert f"worktree {tree}\n" in listed
    assert user.host("git status --porcelain", cwd=trees[-1]) == ""


@pytest.fixture(params=["checkout", "worktree", "subdirectory", "superproject", "submodule"])
def place(request, user):
    """The directory that the user works from."""
    if request.param == "worktree":
        return add_worktrees(user, 1)[0]
    if request.param == "subdirectory":
        return user.mkdir("src/deep")
    if request.param != "checkout":
        add_submodule(user)
    return user.repo / "vendor/library" if request.param == "submodule" else user.repo


def test_status_reads_the_same_inside(each_launch, place):
    user = each_launch
    user.write(place / ".gitignore", "*.o\n")
    for name in ("main.o", "staged", ".envrc", ".vscode/tasks.json", ".mcp.json"):
        user.write(place / name, "text\n")
    user.host("git add staged .mcp.json && echo more >>staged", cwd=place)
    outside = user.host(STATUS, cwd=place)
    assert ".envrc" in outside and "main.o" in outside
    assert user.ok(STATUS, cwd=place) == outside
    assert user.host(STATUS, cwd=place) == outside


def test_nothing_is_put_in_the_project_even_after_sigkill(each_launch):
    user = each_launch
    user.write(".claude/settings.json", "{}\n")
    user.host("rm -r .git/hooks")
    before = files_below(user.repo)
    session = user.session()
    session.process.stdin.write("exec tail -f /dev/null until-killed\n")
    session.process.stdin.flush()
    wait_until(lambda: processes_with("until-killed"), "the command runs")
    assert files_below(user.repo) == before
    session.process.kill()
    wait_until(lambda: not processes_with("until-killed"), "the command is gone")
    assert files_below(user.repo) == before
    user.ok("true")
    assert files_below(user.repo) == before


def test_init_and_first_commit(each_launch):
    user = each_launch
    fresh = user.mkdir(user.home / "fresh")
    result = user.sh("git init -q && echo hi >a && git add a && git commit -qm a", cwd=fresh)
    assert (result.returncode, result.stderr) == (0, "")
    assert user.host(f"{LAST_AUTHOR}; git branch --show-current", cwd=fresh) == AUTHOR + "main\n"


def test_branch_commit_stash_and_push(each_launch, place):
    user, remote = each_launch, bare_remote(each_launch)
    result = user.sh(DAY_OF_WORK, "--write", remote, "-e", "TOPIC=topic", "-e", f"REMOTE={remote}",
                     cwd=place)
    assert (result.returncode, result.stderr) == (0, "")
    assert_pushed(user, place, "topic", remote)


def test_rebase_across_tracked_launcher_files(user, place):
    user.host(LAUNCHER_HISTORY, cwd=place)
    user.ok("git rebase -q ahead", cwd=place)
    assert user.host("cat .envrc .vscode/tasks.json work", cwd=place) == "new\nnew\nwork\n"
    assert user.host("git status --porcelain", cwd=place) == ""


def test_switch_to_a_branch_without_the_tracked_launcher_files(user):
    user.host(LAUNCHER_HISTORY)
    user.ok("git switch -q --detach main~ && test ! -e .vscode && git switch -q ahead")
    assert user.host("cat .envrc .vscode/tasks.json; git status --porcelain") == "new\nnew\n"


def test_three_worktrees_at_once(each_launch):
    user, remote = each_launch, bare_remote(each_launch)
    user.host(LAUNCHER_HISTORY)
    trees = add_worktrees(user, 3)
    sessions = [user.session("--write", remote, "-e", f"TOPIC=on-{tree.name}",
                             "-e", f"REMOTE={remote}", cwd=tree) for tree in trees]
    # Step by step in turn: git itself shares the stash and the lock on its settings.
    for step in (DAY_OF_WORK, "git rebase -q ahead && git push -qf"):
        for session in sessions:
            assert session.output(f"set -e\n{step}\n") == (0, "")
    for session, tree in zip(sessions, trees):
        assert all(".envrc" in line or "tasks.json" in line for line in session.end().splitlines())
        assert_pushed(user, tree, f"on-{tree.name}", remote)
        assert (tree / ".envrc").read_text() == "new\n"
    assert_worktrees_whole(user, trees)


def test_a_worktree_does_not_open_its_neighbours(each_launch):
    user = each_launch
    own, other = add_worktrees(user, 2)
    assert user.ok(f"cat {own}/README", cwd=own) == "hello\n"
    assert user.denied(f"cat {other}/README", cwd=own)
    assert user.denied(f"cat {user.repo}/README", cwd=own)


@pytest.mark.parametrize("count", WORKTREE_COUNTS)
@pytest.mark.parametrize("start", ["project", "tree1"])
def test_gc_keeps_the_other_worktrees_and_their_work(user, count, start):
    trees = add_worktrees(user, count)
    user.host("git switch -q --detach && echo a >a && git add a && git commit -qm detached\n"
              "echo staged >b && git add b", cwd=trees[1])
    result = user.sh("git gc -q --prune=now", cwd=user.home / start)
    assert (result.returncode, result.stderr) == (0, "")
    assert list((user.repo / ".git/objects/pack").glob("*.pack"))
    assert user.host("git show HEAD:a :b", cwd=trees[1]) == "a\nstaged\n"
    assert_worktrees_whole(user, trees)


@pytest.mark.parametrize("count", WORKTREE_COUNTS)
def test_prune_spares_the_worktrees_that_are_out_of_sight(each_launch, count):
    user = each_launch
    trees = add_worktrees(user, count)
    for start in (user.repo, trees[0]):
        assert user.ok("git worktree prune; git log --format=%s", cwd=start) == "first\n"
    assert_worktrees_whole(user, trees)


def test_worktree_add(each_launch):
    user = each_launch
    trees = add_worktrees(user, min(WORKTREE_COUNTS))
    user.ok("git worktree add -q trees/new && cd trees/new && git commit -q --allow-empty -m new")
    assert user.host("git log -1 --format=%s", cwd=user.repo / "trees/new") == "new\n"
    assert_worktrees_whole(user, [*trees, user.repo / "trees/new"])
    user.ok("git worktree remove trees/new")
    assert "trees/new" not in user.host("git worktree list")


@pytest.mark.mapped
def test_worktree_add_among_many_when_the_user_opens_them(user):
    trees = add_worktrees(user, max(WORKTREE_COUNTS))
    assert user.denied("git worktree add -q --detach trees/denied")
    user.ok("git worktree add -q trees/new", "--write", ".git/worktrees")
    assert_worktrees_whole(user, [*trees, user.repo / "trees/new"])


def test_a_worktree_that_the_host_adds_meanwhile_is_left_alone(user):
    session = user.session()
    trees = add_worktrees(user, 1)
    assert session.works("git gc -q")
    assert session.end() == ""
    assert_worktrees_whole(user, trees)


def test_mv_into_and_out_of_guarded_directories(each_launch):
    user = each_launch
    for name in (".vscode/tasks.json", ".claude/settings.local.json"):
        user.write(name, "{}\n")
    user.write(".vscode/notes", "notes\n")
    user.write("docs/guide", "guide\n")
    user.host("git add .vscode/notes docs && git commit -qm notes")
    user.ok("git mv .vscode/notes .claude/notes && git mv .claude/notes notes\n"
            "git mv docs .claude/docs && git mv README .vscode/README && git commit -qm moved")
    assert user.host("git ls-files").split() == [".claude/docs/guide", ".vscode/README", "notes"]


def test_submodule_add(each_launch):
    user = each_launch
    origin = add_submodule(user)
    result = user.sh(f"git submodule -q add {origin} second && git commit -qm second",
                     "--read", origin)
    assert (result.returncode, result.stderr) == (0, "")
    assert user.host("git -C second log --format=%s; git status --porcelain") == "first\n"


def test_submodule_update_in_a_fresh_clone(each_launch):
    user = each_launch
    origin, clone = add_submodule(user), user.home / "clone"
    user.host(f"git clone -q . {clone}")
    result = user.sh("git submodule -q update --init", "--read", origin, cwd=clone)
    assert (result.returncode, result.stderr) == (0, "")
    assert user.host("git -C vendor/library ls-files", cwd=clone) == "README\n"


def test_submodule_update_to_a_newer_commit(each_launch):
    user = each_launch
    origin = add_submodule(user)
    user.host("echo newer >README && git commit -qam newer", cwd=origin)
    user.ok("git submodule -q update --remote && git commit -qam bump", "--read", origin)
    assert user.host("cat vendor/library/README; git status --porcelain") == "newer\n"


def test_submodules_of_a_linked_worktree(each_launch):
    user = each_launch
    origin, tree = add_submodule(user), add_worktrees(user, 1)[0]
    user.ok("git submodule -q update --init", "--read", origin, cwd=tree)
    user.ok("git commit -q --allow-empty -m within", cwd=tree / "vendor/library")
    assert user.host("git -C vendor/library log -1 --format=%s", cwd=tree) == "within\n"


def test_submodule_can_be_moved_and_removed(each_launch):
    user = each_launch
    add_submodule(user)
    user.ok("git mv vendor/library moved && git commit -qm moved")
    assert user.host("git -C moved log --format=%s") == "first\n"
    user.ok("git rm -q moved && git commit -qm removed")
    assert not (user.repo / "moved").exists()


def link_hooks(user, target):
    hook = user.write(target / "pre-commit", "#!/bin/sh\necho checked >&2\n", 0o755)
    user.host("rm -r .git/hooks")
    user.link(".git/hooks", os.path.relpath(target, user.repo / ".git"))
    return hook


def test_linked_hooks_still_run(each_launch):
    link_hooks(each_launch, each_launch.repo / "tools/hooks")
    result = each_launch.sh("git commit -q --allow-empty -m empty")
    assert (result.returncode, result.stderr) == (0, "checked\n")


@pytest.mark.mapped
@pytest.mark.parametrize("target", ["project/tools/hooks", "shared-hooks"])
def test_the_target_of_linked_hooks_is_protected(user, target):
    hook = link_hooks(user, user.home / target)
    before = hook.read_text()
    user.ok("mkdir -p tools && echo text >tools/other && git commit -q --allow-empty -m empty")
    for script in (f"echo more >>{hook}", "touch .git/hooks/post-commit", "rm .git/hooks"):
        assert user.denied(script), script
    assert files_below(hook.parent) == [hook] and hook.read_text() == before


def count_system_calls(user, cwd=None):
    """The keeper's calls on files in a warm start; waiting makes the others vary.

    A command that outlasts 10 ms costs a few more, so this one always does.
    """
    user.ok("true", cwd=cwd)
    summary = user.home / "calls"
    result = user.call(["strace", "-c", "-U", "calls,name", "-e", "trace=%file,getdents64",
                        "-o", summary, *user.command("run", "sleep", "0.4")], cwd=cwd,
                       env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert result.returncode == 0, result.stderr
    calls, name = summary.read_text().splitlines()[-1].split()
    assert name == "total" and int(calls) > 50
    return int(calls)


def test_start_up_does_not_grow_with_files(user):
    user.write(".envrc", "true\n")
    # Enough that the top is not read whole, which spares a fixed number of lookups.
    user.host("touch $(seq 300); git add .")
    few = count_system_calls(user)
    user.host("for n in $(seq 100); do mkdir d$n; (cd d$n; touch $(seq 30)); done\n"
              "touch $(seq 2000); git add .")
    assert count_system_calls(user) <= few + 5


@pytest.mark.mapped
def test_start_up_does_not_grow_with_worktrees(user):
    starts = [user.repo, add_worktrees(user, max(WORKTREE_COUNTS))[0]]
    before = [count_system_calls(user, start) for start in starts]
    user.host("for n in $(seq 30); do git worktree add -q --detach ../more$n; done")
    for start, calls in zip(starts, before):
        assert count_system_calls(user, start) <= calls + 5


@pytest.mark.parametrize("parent, name", [
    ("/tmp", "plain"), ("/var/tmp", "plain"), ("/home", "my project, v2: déjà vu"),
    ("/tmp", "it's \"quoted\" \\ [#1] $x")])
def test_workspace_path(each_launch, scratch, parent, name):
    user = each_launch
    repo = user.make_repo(user.repo / scratch(parent) / name)
    beside = user.write(repo.parent / "beside", "private\n")
    assert user.ok("pwd; echo more >>README; git commit -qam more", cwd=repo) == f"{repo}\n"
    assert user.host("git log -1 --format=%s", cwd=repo) == "more\n"
    assert user.denied(f"cat {beside}", cwd=repo)


@pytest.mark.parametrize("path, setting", [
    (".config/git/ignore", ""), ("dotfiles/ignore", "[core]\nexcludesFile = ~/dotfiles/ignore\n")])
def test_global_ignore_file(each_launch, path, setting):
    user = each_launch
    user.write(user.home / path, "*.swp\n")
    configure(user, setting)
    user.host("touch a.swp kept")
    assert user.ok("git status --porcelain") == "?? kept\n"


@pytest.mark.parametrize("condition", ["gitdir:~/work/", "gitdir/i:~/WORK/", "gitdir:./work/",
                                       "hasconfig:remote.*.url:https://work.invalid/**"])
def test_conditional_identity(each_launch, condition):
    user = each_launch
    job = user.make_repo(user.home / "work/job")
    user.host("git remote add origin https://work.invalid/job", cwd=job)
    user.write(user.home / ".gitconfig-work", "[user]\nemail = me@work.invalid\n")
    configure(user, f'[includeIf "{condition}"]\npath = .gitconfig-work\n')
    commit = f"git commit -q --allow-empty -m empty && {LAST_AUTHOR}"
    assert user.ok(commit, cwd=job) == "Test User <me@work.invalid>\n"
    assert user.ok(commit) == AUTHOR


def test_preferences_come_in_and_credentials_do_not(each_launch):
    user = each_launch
    user.write(user.home / ".git-credentials", "https://me:MADE-UP@git.invalid\n", 0o600)
    user.write(user.home / ".gitconfig-more", "[github]\ntoken = MADE-UP\n[alias]\nst = status\n")
    configure(user, '[credential]\nhelper = "!echo password=MADE-UP"\n'
                    "[http]\nextraHeader = Authorization: Bearer MADE-UP\n"
                    '[url "https://me:MADE-UP@git.invalid/"]\ninsteadOf = https://git.invalid/\n'
                    '[branch "main"]\npushRemote = https://me:MADE-UP@git.invalid/project\n'
                    "[sendemail]\nsmtpPass = MADE-UP\n[include]\npath = ~/.gitconfig-more\n"
                    "[branch]\nsort = -committerdate\n[pull]\nrebase = true\n")
    assert "MADE-UP" in user.host("git config --list")
    seen = user.ok('git config --list; env; cat "${GIT_CONFIG_SYSTEM%/*}"/gitconfig*')
    assert "MADE-UP" not in seen
    assert {"alias.st=status", "pull.rebase=true", "branch.sort=-committerdate"} <= set(
        seen.splitlines())
    for name in (".gitconfig", ".gitconfig-more", ".git-credentials"):
        assert user.denied(f"cat {user.home / name}")


def test_commit_works_for_a_user_who_signs(each_launch):
    configure(each_launch, "[commit]\ngpgSign = true\n[gpg]\nformat = ssh\n"
                           "[user]\nsigningKey = ~/.ssh/id_test\n")
    assert each_launch.ok(f"git commit -q --allow-empty -m empty && {LAST_AUTHOR}") == AUTHOR


def test_global_settings_made_inside_stay_inside(each_launch):
    user = each_launch
    before = (user.home / ".gitconfig").read_text()
    user.ok("git config --global user.name Other")
    assert user.ok(f"git commit -q --allow-empty -m empty && {LAST_AUTHOR}") == (
        "Other <test@example.invalid>\n")
    assert (user.home / ".gitconfig").read_text() == before
