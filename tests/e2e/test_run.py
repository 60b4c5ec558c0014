"""The command line of `hutch run`: statuses, environment, names, reports and bad input."""
import json
import os
import shlex
import signal
import subprocess

import pytest

from harness import processes_with, wait_until


@pytest.mark.parametrize("script, status, cause", [
    ("true", 0, "exit"), ("exit 7", 7, "exit"), ("exit 125", 125, "exit"),
    ("kill -TERM $$", 143, "signal"), ("kill -KILL $$", 137, "signal")])
@pytest.mark.parametrize("tty", ["-T", "-t"])
def test_the_status_is_the_commands_own(each_launch, tty, script, status, cause):
    result, report = each_launch.report(tty, "sh", "-c", script)
    assert (result.returncode, result.stderr) == (status, "")
    assert (report["status"], report["cause"]) == (status, cause)


@pytest.mark.parametrize("program, status, cause", [
    ("no-such-program", 127, "not_found"), ("./missing", 127, "not_found"),
    ("./README", 126, "not_executable"), ("/usr", 126, "not_executable")])
@pytest.mark.parametrize("tty", ["-T", "-t"])
def test_a_command_that_cannot_start(user, tty, program, status, cause):
    result, report = user.report(tty, program)
    assert (result.returncode, report["cause"], result.stdout) == (status, cause, "")
    assert result.stderr.startswith(f"hutch: {program}: ")


def test_a_program_outside_the_sandbox_is_explained(each_launch):
    user = each_launch
    tool = user.write(user.home / "elsewhere/tool", "#!/bin/sh\necho ran\n", 0o755)
    assert "--read" in user.hutch("run", tool).stderr
    assert user.hutch("run", "--read", tool, tool).stdout == "ran\n"


def test_the_commands_own_flags_pass_untouched(user):
    words = ["--read", "-t", "", "two words", "--", "\n"]
    result = user.hutch("run", "printf", "[%s]", *words)
    assert result.stdout == "".join(f"[{word}]" for word in words)


def test_a_long_command_line_arrives_whole(user):
    words = ["x" * 100] * 10000
    assert user.hutch("run", "sh", "-c", "echo $#", "sh", *words).stdout == "10000\n"


@pytest.mark.parametrize("flags, named", [
    (["--read", "missing"], "missing"), (["--write", "missing"], "missing"),
    (["--write", "/"], "cannot be writable"), (["--read", "/proc/1"], "private"),
    (["--wirte", "."], "--write"), (["--workdir", "missing"], "missing"),
    (["--hide", "."], "holds the workspace"), (["--report", "missing/r.json"], "--report")])
def test_nothing_runs_after_an_error(each_launch, flags, named):
    result = each_launch.hutch("run", *flags, "touch", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert named in result.stderr and result.stderr.count("\n") == 1
    assert not (each_launch.repo / "ran").exists()
    assert not list(each_launch.state.glob("runs/*"))


def test_usage(user):
    assert user.hutch("run").returncode == 125
    assert user.hutch().returncode == 2
    misspelt = user.hutch("doctr")
    assert misspelt.returncode == 2 and "hutch doctor" in misspelt.stderr
    assert "`hutch image pull`" in user.hutch("pull").stderr
    for words in (["--help"], ["run", "--help"], ["doctor", "--help"]):
        result = user.hutch(*words)
        assert result.returncode == 0 and "Examples:" in result.stdout


def test_the_environment_is_an_allowlist(each_launch):
    outside = {"API_TOKEN": "made-up", "LANG": "C", "WANTED": "yes"}
    assert each_launch.ok("echo ${API_TOKEN-none} ${WANTED-none} $LANG", env=outside) == \
        "none none C\n"
    assert each_launch.ok("echo $WANTED $SET ${UNSET-none}", "-e", "WANTED", "--env", "SET=a=b",
                          "-e", "UNSET", env=outside) == "yes a=b none\n"
    assert "made-up" not in each_launch.ok("cat /proc/*/environ 2>&1 || true", env=outside)


def test_the_working_directory(each_launch):
    sub = each_launch.mkdir("a/b")
    assert each_launch.ok("pwd; cat ../../README", cwd=sub) == f"{sub}\nhello\n"
    assert each_launch.ok("pwd", "-w", "a/b") == f"{sub}\n"


@pytest.mark.parametrize("place", ["home", "root"])
def test_the_home_and_the_root_are_never_the_workspace(each_launch, place):
    cwd = each_launch.home if place == "home" else "/"
    result = each_launch.sh('test "$PWD" = "$HOME"; touch made; ls -A', cwd=cwd)
    assert result.stdout == "made\n" and "private home" in result.stderr
    assert not (each_launch.home / "made").exists()
    assert each_launch.sh("true", "--quiet", cwd=cwd).stderr == ""


@pytest.mark.mapped
def test_a_dotfiles_repository_does_not_widen_the_workspace(user):
    user.host("git init -q", cwd=user.home)
    plain = user.mkdir(user.home / "plain")
    assert user.ok("touch made; ls -A ~", cwd=plain) == "plain\n"
    assert (plain / "made").exists()


def test_the_home_is_kept_per_repository_or_fresh(each_launch):
    user = each_launch
    other = user.make_repo(user.home / "other")
    user.ok("echo kept > ~/note")
    assert user.ok("cat ~/note") == "kept\n"
    assert user.denied("cat ~/note", cwd=other)
    assert user.denied("cat ~/note", "--home", "fresh")
    user.ok("mkdir -p ~/a/b; touch ~/a/b/gone; chmod 0 ~/a/b ~/a", "--home", "fresh")
    assert not list(user.home.rglob("gone")) and not (user.home / "note").exists()


def test_a_name_belongs_to_one_running_sandbox(user):
    first = user.session("--name", "build")
    assert first.output("echo $HUTCH_SANDBOX") == (0, "build\n")
    second = user.sh("true", "--name", "build")
    assert second.returncode == 125 and "build is running" in second.stderr
    first.end()
    user.ok("true", "--name", "build")


def test_a_dry_run_starts_and_stores_nothing(user):
    flags = ["--dry-run", "--hide", "README", "-e", "TOKEN=made-up"]
    text = user.hutch("run", *flags, "touch", "ran").stdout
    plan = json.loads(user.hutch("run", "--json", *flags, "touch", "ran").stdout)
    access = {entry["path"]: entry["access"] for entry in plan["paths"]}
    assert (access[str(user.repo)], access["/usr"]) == ("write", "read")
    assert access[f"{user.repo}/README"] == "hidden" and f"hidden     {user.repo}/README" in text
    assert "TOKEN" in plan["env"] and "made-up" not in text + json.dumps(plan)
    assert not (user.repo / "ran").exists() and not user.state.exists()


def test_a_report_is_written_when_hutch_itself_fails(user):
    result, report = user.report("--read", "missing", "true")
    assert (report["cause"], report["status"], report["fs_isolation"]) == ("error", 125, None)
    assert report["error"] in result.stderr


def test_a_report_replaces_a_planted_link(user):
    user.ok(f"ln -s {user.key} out.json", "--report", "out.json")
    assert user.key.read_text() == "made-up key\n"
    assert json.loads((user.repo / "out.json").read_text())["cause"] == "exit"


def test_text_from_the_sandbox_is_escaped(user):
    said = user.sh(r"""git config core.pager "$(printf '\033]0;title\007\377')" """).stderr
    assert r"\x1b]0;title\x07\xff" in said and "\x1b" not in said


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_command(each_launch, number):
    code = (f"import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}]);"
            f"print('ready', flush=True); signal.sigwait([{number:d}]); exit(42)")
    process = each_launch.start(each_launch.command("run", "python3", "-c", code),
                                stdout=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    assert process.wait() == 42


DAEMON = ("setsid sh -c 'trap \"\" TERM HUP; touch up; while :; do sleep 1; done' {mark} "
          ">/dev/null 2>&1 & until test -e up; do sleep 0.01; done")


def test_the_sandbox_ends_with_its_command(each_launch):
    mark = str(each_launch.home)
    each_launch.ok(DAEMON.format(mark=mark))
    assert not processes_with(mark)


def test_the_sandbox_ends_when_hutch_is_killed(each_launch):
    mark = str(each_launch.home)
    session = each_launch.session()
    assert session.works(DAEMON.format(mark=mark)) and processes_with(mark)
    session.process.kill()
    wait_until(lambda: not processes_with(mark), "the daemon is gone")
    each_launch.ok("true")
    assert not list(each_launch.state.glob("runs/*"))


def test_runs_at_the_same_time(user):
    runs = [user.start(user.command("run", "sh", "-c", f"echo {n} >> log")) for n in range(32)]
    assert [run.wait() for run in runs] == [0] * 32
    assert len((user.repo / "log").read_text().split()) == 32
    assert not list(user.state.glob("runs/*"))


def test_state_of_another_format_is_left_alone(user):
    user.ok("true")
    user.write(user.state / "format", "hutch state 2\n")
    result = user.sh("true")
    assert result.returncode == 125 and "upgrade hutch" in result.stderr


def test_the_sandbox_ends_when_its_supervisor_is_killed(each_launch):
    mark = str(each_launch.home)
    session = each_launch.session()
    assert session.works(DAEMON.format(mark=mark))
    supervisor = session.process.pid
    while children := each_launch.call(["pgrep", "-P", supervisor, "hutch-init"]).stdout:
        supervisor = int(children)
    os.kill(supervisor, signal.SIGKILL)
    assert session.process.wait() == 125 and not processes_with(mark)


def test_a_report_goes_where_it_was_asked_for(user):
    user.mkdir("out")
    user.ok("mv out old; mkdir out; echo forged > out/r.json", "--report", "out/r.json")
    assert json.loads((user.repo / "out/r.json").read_text())["cause"] == "exit"


@pytest.mark.parametrize("script", ["head -c 100000 /dev/zero; touch up", "touch up; exec yes"])
def test_one_signal_ends_a_run_whose_output_nobody_reads(user, script):
    process = user.start(user.command("run", "-t", "sh", "-c", script), stdin=subprocess.DEVNULL,
                         stdout=subprocess.PIPE)
    wait_until((user.repo / "up").exists, "it has begun")
    if "head" in script:
        pgrep = ["pgrep", "-P", process.pid, "hutch-init"]
        wait_until(lambda: user.call([*pgrep, "-r", "Z"]).stdout, "the sandbox is gone")
    process.terminate()
    assert process.wait() == 143


@pytest.mark.slow
def test_the_timeout_covers_output_that_nobody_reads(user):
    words = ["run", "-t", "--timeout", "1s", "head", "-c", "100000", "/dev/zero"]
    assert len(user.hutch(*words).stdout) >= 100000
    unread = user.start(user.command(*words), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    assert unread.wait() == 124


def test_a_file_on_stdin_is_not_rewound_under_the_caller(user):
    with open(user.write("list", "one\ntwo\n"), "rb", buffering=0) as stdin:
        script = "touch up; until test -e go; do sleep 0.01; done"
        process = user.start(user.command("run", "sh", "-c", script), stdin=stdin)
        wait_until((user.repo / "up").exists, "it has begun")
        assert stdin.read(4) == b"one\n"
        user.write("go", "")
        assert (process.wait(), stdin.read()) == (0, b"two\n")


def test_keys_and_system_trees_are_never_the_workspace(user, root):
    assert user.denied(f"cat {user.key}", cwd=user.key.parent)
    assert user.denied("ls /var/log", cwd="/var")
    assert root.denied("touch new", cwd="/etc")
    assert root.ok("head -c5 passwd", cwd="/etc") == "root:"


@pytest.mark.mapped
def test_a_home_inside_the_checkout(user):
    home = user.write(".home/secret", "x").parent
    assert user.ok("cat README; ls -A ~", env={"HOME": home}) == "hello\n"


@pytest.mark.mapped
@pytest.mark.privileged
@pytest.mark.parametrize("source", ["file", "service"])
def test_without_the_variable_the_accounts_home_is_kept_private(make_user, source):
    user = make_user(511186)
    line = f"dora:x:511186:511186:Dora:{user.home}:/bin/sh"
    if source == "file":
        with open(user.private_etc() / "passwd", "a") as passwd:
            print(line, file=passwd)
    else:
        getent = user.write(user.home / "getent", f"#!/bin/sh\n[ $2 = 511186 ] && echo {line}\n",
                            0o755)
        user.private_mounts(f"mount --bind {getent} /usr/bin/getent")
    options = {"cwd": user.home, "env": {"HOME": None}}
    assert user.ok("echo $HOME", **options) == f"{user.home}\n"
    assert user.denied(f"cat {user.key}", **options)


@pytest.mark.parametrize("home", [
    "/", "/bin", "/dev/null", "/opt/missing", "/nonexistent", "/root"])
def test_a_home_that_is_no_home(make_user, home):
    assert make_user(511185).ok("touch ~/new; cat README", env={"HOME": home}) == "hello\n"


@pytest.mark.mapped
def test_the_command_shares_no_namespace_that_a_launch_makes(user):
    script = "cd /proc/self/ns; readlink user mnt pid net ipc uts"
    inside, outside = set(user.ok(script).split()), set(user.host(script).split())
    assert len(inside) == 6 and not inside & outside


def test_the_command_has_the_callers_cpus_although_a_launch_moves_its_processes(each_launch):
    run = shlex.join(each_launch.command("run", "nproc"))
    counts = each_launch.host(f"for i in $(seq 16); do {run} & done; wait").split()
    assert counts == each_launch.host("nproc").split() * 16
    assert each_launch.host(f"taskset -c {min(os.sched_getaffinity(0))} {run}") == "1\n"


def test_a_working_directory_that_is_not_shared_is_refused(each_launch):
    data = each_launch.mkdir(each_launch.home / "data")
    assert each_launch.ok("pwd", "--read", data, "-w", data) == f"{data}\n"
    assert "is not shared" in each_launch.sh("pwd", "-w", data).stderr
    each_launch.ok("mkdir ~/own")
    for place in ("~", "~/own", "/tmp"):
        each_launch.ok("touch new", "-w", place)


@pytest.mark.mapped
def test_a_misspelt_hide_is_pointed_out(user):
    assert "READNE does not exist" in user.sh("true", "--hide", "READNE").stderr
    assert user.sh("true", "--hide", "README", "--hide", "*.pem").stderr == ""
