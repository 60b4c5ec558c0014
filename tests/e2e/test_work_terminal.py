"""Terminals, job control, pipes and the other things that a standard descriptor can be."""

import hashlib
import os
import select
import shlex
import signal
import socket
import subprocess
import termios
import threading

import pytest

from harness import PATIENCE_S, Terminal, processes_with, wait_until

CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"
PROMPT = "host> "
MIB = 1 << 20
# What a command prints differs from what is typed, so that no echo can pass for it.
ANSWER = "echo READY | tr A-Z a-z >&2; while read -r line; do echo \"got:$line\"; done"
WHICH_ARE_TERMINALS = "import os; print('terminals', [fd for fd in range(3) if os.isatty(fd)])"
COUNT_INTERRUPTS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGWINCH])
print("ready", file=sys.stderr)
signal.sigwait([signal.SIGINT])
print("interrupted", file=sys.stderr)
signal.sigwait([signal.SIGWINCH])
print("again:", signal.SIGINT in signal.sigpending(), file=sys.stderr)
"""


def run(user, *args):
    """A command line for a shell on the host."""
    return shlex.join(user.command("run", "--quiet", *args))


def start(user, *args, **options):
    return user.terminal("run", "--quiet", *args, **options)


def host_shell(user):
    terminal = Terminal(user, ["bash", "--norc", "--noediting", "-b"], env={"PS1": PROMPT})
    terminal.expect(PROMPT)
    return terminal


def status(terminal):
    """Of the command that the host's shell is waiting for."""
    terminal.expect(PROMPT)
    terminal.send("echo status$((0))=$?\n")
    terminal.expect("status0=")
    return int(terminal.expect(PROMPT).split()[0])


def modes(terminal):
    return termios.tcgetattr(terminal.slave)


def assert_answers(terminal, word):
    terminal.send(f"{word}\n")
    terminal.expect(f"got:{word}")


def test_interactive_bash(each_launch):
    terminal = start(each_launch, "-e", "PS1=inner> ", "bash", "--norc")
    assert "job control" not in terminal.expect("inner> ")
    terminal.send("cat REA\t\n")
    terminal.expect("hello")
    terminal.send(f"sh -c '{ANSWER}'\n")
    terminal.expect("ready")
    terminal.send(CTRL_Z)
    terminal.expect("Stopped")
    terminal.send("fg\n")
    assert_answers(terminal, "one")
    terminal.send(CTRL_C)
    terminal.expect("inner> ")
    terminal.send("echo status=$?; exit 7\n")
    terminal.expect("status=130")
    assert terminal.wait() == 7


@pytest.mark.parametrize("line", ["{}", "{} | (trap '' INT; cat)",
                                  "{} </dev/null 2>&1 | (trap '' INT; cat)"])
def test_ctrl_c_arrives_once(each_launch, line):
    each_launch.write("count.py", COUNT_INTERRUPTS)
    terminal = host_shell(each_launch)
    terminal.send(line.format(run(each_launch, "python3", "count.py")) + "\n")
    terminal.expect("ready")
    terminal.send(CTRL_C)
    terminal.expect("interrupted")
    # This travels the same way, so a second interrupt would be there before it.
    terminal.resize(30, 90)
    terminal.expect("again: ")
    assert terminal.expect("\n").strip() == "False"
    assert status(terminal) == 0


@pytest.mark.parametrize("flags", [[], ["-T"]])
def test_ctrl_c_ends_the_command_and_the_loop_around_it(each_launch, flags):
    terminal = host_shell(each_launch)
    command = run(each_launch, *flags, "sh", "-c", "echo READY | tr A-Z a-z; exec cat")
    terminal.send(f"for n in 1 2; do [ $n = 1 ] && {command}; done\n")
    terminal.expect("ready")
    terminal.send(CTRL_C)
    assert status(terminal) == 130


@pytest.mark.parametrize("line", ["{}", "{} | cat", "sh -c {quoted}"])
def test_ctrl_z_and_fg(each_launch, line):
    terminal = host_shell(each_launch)
    before, command = modes(terminal), run(each_launch, "sh", "-c", ANSWER)
    terminal.send(line.format(command, quoted=shlex.quote(f"{command}; true")) + "\n")
    terminal.expect("ready")
    for word in ("one", "two"):
        wait_until(terminal.is_raw, "the command has the keyboard")
        assert_answers(terminal, word)
        terminal.send(CTRL_Z)
        assert status(terminal) == 128 + signal.SIGTSTP
        assert modes(terminal) == before
        terminal.send("fg\n")
    wait_until(terminal.is_raw, "the command has the keyboard")
    terminal.send(CTRL_D)
    assert status(terminal) == 0


def test_ctrl_z_stops_a_command_without_a_terminal(each_launch):
    terminal = host_shell(each_launch)
    terminal.send(run(each_launch, "-T", "sh", "-c", ANSWER, "stop-me") + "\n")
    terminal.expect("ready")
    terminal.send(CTRL_Z)
    assert status(terminal) == 128 + signal.SIGTSTP

    def stopped():
        return sum("(sh) T " in open(f"/proc/{pid}/stat").read()
                   for pid in processes_with("stop-me"))

    wait_until(stopped, "the command is stopped")
    terminal.send("fg\n")
    assert_answers(terminal, "one")
    assert not stopped()


def test_bg_lets_the_command_go_on_and_leaves_the_keyboard(each_launch):
    user, terminal = each_launch, host_shell(each_launch)
    user.host("mkfifo gate")
    before = modes(terminal)
    script = 'echo READY | tr A-Z a-z; read -r line <gate; echo "$line"; ' + ANSWER
    terminal.send(run(user, "sh", "-c", script) + "\n")
    terminal.expect("ready")
    terminal.send(CTRL_Z)
    terminal.expect("Stopped")
    terminal.send("bg; echo opened-$((1 + 1)) >gate\n")
    terminal.expect("opened-2")
    terminal.expect("ready")
    terminal.send("echo shell-$((1 + 2))\n")
    terminal.expect("shell-3")
    assert modes(terminal) == before
    terminal.send("fg\n")
    wait_until(terminal.is_raw, "the command has the keyboard")
    assert_answers(terminal, "one")


def test_a_job_started_in_the_background(each_launch):
    terminal = host_shell(each_launch)
    before = modes(terminal)
    terminal.send(run(each_launch, "cat", "README") + " & wait $!\n")
    terminal.expect("hello")
    assert status(terminal) == 0
    terminal.send(run(each_launch, "sh", "-c", ANSWER) + " &\n")
    terminal.expect("ready")
    terminal.send("echo shell-$((1 + 2))\n")
    terminal.expect("shell-3")
    assert modes(terminal) == before
    terminal.send("fg\n")
    wait_until(terminal.is_raw, "the command has the keyboard")
    assert_answers(terminal, "one")
    terminal.send(CTRL_D)
    assert status(terminal) == 0 and modes(terminal) == before


def test_size_from_the_start_and_after_a_resize(each_launch):
    terminal = start(each_launch, "python3", "-c", """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
        os.system("stty size")
        signal.sigwait([signal.SIGWINCH])
        os.system("stty size")
    """, rows=37, columns=113)
    assert terminal.expect("\r\n") == "37 113"
    terminal.resize(50, 132)
    assert terminal.expect("\r\n") == "50 132"


def test_a_resize_while_suspended(each_launch):
    terminal = host_shell(each_launch)
    terminal.send(run(each_launch, "sh", "-c", ANSWER + "; stty size") + "\n")
    terminal.expect("ready")
    terminal.send(CTRL_Z)
    terminal.expect(PROMPT)
    terminal.resize(50, 132)
    terminal.send("fg\n")
    wait_until(terminal.is_raw, "the command has the keyboard")
    terminal.send(CTRL_D)
    assert "50 132" in terminal.expect(PROMPT)


@pytest.mark.parametrize("args, expected", [
    (["sh", "-c", "stty raw -echo"], 0), (["sh", "-c", "stty raw; kill -9 $$"], 137),
    (["--timeout", "0.1s", "cat"], 124), (["no-such-program"], 127)])
def test_modes_are_as_before_afterwards(each_launch, args, expected):
    terminal = Terminal(each_launch, ["sh", "-c", "stty erase ^H -ixon; stty -g; "
                                      f"{run(each_launch, *args)}; echo \"<$?>\"; stty -g"])
    before = terminal.expect("\r\n")
    terminal.expect(f"<{expected}>\r\n")
    assert terminal.expect("\r\n") == before


def test_modes_come_in_and_survive_sigterm(each_launch):
    terminal = Terminal(each_launch, ["sh", "-c", "stty erase ^H -ixon; stty -g; exec " + run(
        each_launch, "sh", "-c", "stty -g; exec cat")])
    assert terminal.expect("\r\n") == terminal.expect("\r\n")
    assert terminal.is_raw()
    terminal.process.terminate()
    assert terminal.wait() in (143, -signal.SIGTERM)
    assert not terminal.is_raw()


def test_the_pager_keeps_the_keyboard(each_launch):
    terminal = host_shell(each_launch)
    before = modes(terminal)
    script = "seq -f line-%g 200; echo to-stderr >&2; while echo more; do :; done"
    terminal.send(run(each_launch, "sh", "-c", script) + " | less\n")
    terminal.expect("line-23")
    for last in (46, 69, 92, 115):
        terminal.send(" ")
        terminal.expect(f"line-{last}")
    terminal.send("q")
    assert status(terminal) == 0 and modes(terminal) == before


def test_a_pager_inside_reads_a_pipe_and_the_keyboard(each_launch):
    terminal = host_shell(each_launch)
    before = modes(terminal)
    terminal.send(f"seq -f line-%g 200 | {run(each_launch, 'less')}\n")
    terminal.expect("line-23")
    terminal.send(" ")
    terminal.expect("line-46")
    terminal.send("q")
    assert status(terminal) == 0 and modes(terminal) == before


@pytest.mark.parametrize("reader", [
    "input()", "open('/dev/tty').readline()", "subprocess.getoutput('head -1')",
    "(select.select([0], [], []) and input())"], ids=["stdin", "tty", "child", "select"])
def test_a_command_in_a_pipeline_that_reads_the_terminal(each_launch, reader):
    each_launch.write("ask.py", "import select, subprocess, sys\nprint('ready', file=sys.stderr)\n"
                                f"print('got:' + {reader})\n")
    terminal = host_shell(each_launch)
    before = modes(terminal)
    terminal.send(run(each_launch, "python3", "ask.py") + " | tr a-z A-Z\n")
    terminal.expect("ready")
    terminal.send("word\n")
    terminal.expect("GOT:WORD")
    assert status(terminal) == 0 and modes(terminal) == before


def test_a_password_prompt_in_a_pipeline_does_not_echo(each_launch):
    each_launch.write("ask.py", "import getpass\nprint('length', len(getpass.getpass()))\n")
    terminal = host_shell(each_launch)
    terminal.send(f"echo data | {run(each_launch, 'python3', 'ask.py')} | cat\n")
    terminal.expect("Password: ")
    terminal.send("made-up\n")
    assert "made-up" not in terminal.expect("length 7")


def test_tmux_attached(user):
    terminal = start(user, "tmux", "new-session", ANSWER)
    terminal.expect("ready")
    assert_answers(terminal, "one")
    terminal.send(CTRL_D)
    assert terminal.wait() == 0


@pytest.mark.parametrize("flags, line, expected", [
    ([], "{}", [0, 1, 2]), ([], "{} | cat", [0, 2]), ([], "true | {}", [1, 2]),
    ([], "{} 2>errors", [0, 1]), ([], "true | {} 2>&1 | cat", []), (["-T"], "{}", []),
    (["-t"], "true | {} 2>&1 | cat", [0, 1, 2])])
def test_only_a_terminal_is_a_terminal(each_launch, flags, line, expected):
    command = run(each_launch, *flags, "python3", "-c", WHICH_ARE_TERMINALS)
    terminal = Terminal(each_launch, ["sh", "-c", line.format(command)])
    assert terminal.wait() == 0
    assert terminal.seen.strip() == f"terminals {expected}"


@pytest.mark.parametrize("text", ["", "one\n", "one\ntwo"])
def test_a_forced_terminal_passes_on_the_end_of_input(each_launch, text):
    output = each_launch.ok("stty size; echo \"bytes=$(wc -c)\"", "-t", input=text)
    assert "24 80" in output and f"bytes={len(text)}" in output


def test_no_terminal_still_takes_typed_lines(each_launch):
    terminal = start(each_launch, "-T", "sh", "-c", ANSWER)
    terminal.expect("ready")
    assert_answers(terminal, "one")
    assert not terminal.is_raw()
    terminal.send(CTRL_D)
    assert terminal.wait() == 0


def test_a_long_paste_and_long_output_arrive_whole(each_launch):
    terminal = start(each_launch, "sh", "-c", "stty -echo; echo ready; wc -l; seq 50000")
    terminal.expect("ready\r\n")
    terminal.send("a line of pasted text\n" * 10000 + CTRL_D)
    assert terminal.expect("\r\n") == "10000"
    assert terminal.wait() == 0
    assert terminal.unread.split() == [str(n + 1) for n in range(50000)]


def test_pipes_stay_pipes_and_apart(each_launch):
    result = each_launch.sh("stat -Lc %F /dev/stdin /dev/stdout /dev/stderr; echo err >&2; cat",
                            input="\x03\x04\x00\x1a")
    assert (result.stdout, result.stderr) == ("fifo\n" * 3 + "\x03\x04\x00\x1a", "err\n")


@pytest.mark.parametrize("line", ["{} >../out 2>../err", "{} >>../out 2>>../err",
                                  "{{ {} | cat >../out; }} 2>&1 | cat >../err"],
                         ids=["files", "appended", "pipes"])
def test_dev_stdout_and_stderr(each_launch, line):
    user = each_launch
    user.host(line.format(run(user, "sh", "-ec", "echo out >/dev/stdout; echo err >/dev/stderr")))
    assert [(user.home / name).read_text() for name in ("out", "err")] == ["out\n", "err\n"]


@pytest.mark.parametrize("flags", [[], ["-T"]])
def test_dev_stdout_and_stderr_on_a_terminal(each_launch, flags):
    terminal = start(each_launch, *flags, "sh", "-ec",
                     "echo out >/dev/stdout; echo err >/dev/stderr")
    assert terminal.wait() == 0 and sorted(terminal.seen.split()) == ["err", "out"]


def test_a_file_on_stdin_can_be_read_by_name_but_not_changed(each_launch):
    user = each_launch
    path = user.write(user.home / "input", "text\n")
    with open(path) as file:
        assert user.ok("cat /dev/stdin; echo more >/dev/stdin || true", stdin=file) == "text\n"
    assert path.read_text() == "text\n"


@pytest.mark.parametrize("line", ["cat lines | {{ {}; cat; }}", "{{ {}; cat; }} <lines"])
def test_unread_input_is_left_for_the_next_command(each_launch, line):
    each_launch.write("lines", "one\ntwo\n")
    assert each_launch.host(line.format(run(each_launch, "sh", "-c", "read line"))) == "two\n"


@pytest.fixture
def tcp_pair():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname(), PATIENCE_S) as ours:
            with server.accept()[0] as theirs:
                yield ours, theirs


def test_an_ignored_open_stdin_does_not_hold_the_command(each_launch, tcp_pair):
    user = each_launch
    assert user.start(user.command("run", "true"), stdin=subprocess.PIPE).wait(PATIENCE_S) == 0
    assert user.start(user.command("run", "true"), stdin=tcp_pair[1]).wait(PATIENCE_S) == 0
    assert start(user, "true").wait() == 0


def test_a_gigabyte_on_stdin(user):
    user.write("block", os.urandom(MIB))
    source = "yes block | head -1024 | xargs cat"
    inside = user.host(f"{source} | {run(user, 'cksum')}")
    assert inside == user.host(f"{source} | cksum") and inside.split()[1] == str(1 << 30)


def test_a_tcp_socket_is_relayed_with_flow_control(each_launch, tcp_pair):
    user, (ours, theirs), data = each_launch, tcp_pair, os.urandom(MIB) * 48
    for end in tcp_pair:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
    process = user.start(user.command("run", "sh", "-ec", "test -p /dev/stdin; test -p /dev/stdout;"
                                      "echo ready; exec cat"), stdin=theirs, stdout=theirs)
    theirs.close()
    assert ours.recv(6) == b"ready\n"

    # While we read nothing, the way there and back must fill up.
    rest = memoryview(data)
    while rest and select.select([], [ours], [], 0.1)[1]:
        rest = rest[ours.send(rest[:MIB]):]
    assert len(data) - len(rest) < 8 * MIB

    def send_the_rest():
        ours.sendall(rest)
        ours.shutdown(socket.SHUT_WR)

    sender = threading.Thread(target=send_the_rest)
    sender.start()
    with ours.makefile("rb") as stream:
        assert hashlib.sha1(stream.read()).digest() == hashlib.sha1(data).digest()
    sender.join()
    assert process.wait(PATIENCE_S) == 0


def test_a_tcp_peer_that_leaves_breaks_the_pipe(each_launch, tcp_pair):
    ours, theirs = tcp_pair
    process = each_launch.start(each_launch.command("run", "yes"), stdout=theirs)
    assert ours.recv(1) == b"y"
    ours.close()
    assert process.wait(PATIENCE_S) == 128 + signal.SIGPIPE


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_descriptors(each_launch, closed):
    script = "cat; echo out; echo err >&2; echo done >result; exit 3"
    result = each_launch.call(["sh", "-c", f"{run(each_launch, 'sh', '-c', script)} {closed}"])
    assert result.returncode == 3 and (each_launch.repo / "result").read_text() == "done\n"
    assert result.stdout == ("" if ">&-" in closed.split() else "out\n")
    assert result.stderr == ("" if "2>&-" in closed else "err\n")


def test_the_reader_sees_the_end_when_the_command_closes_stdout(each_launch):
    process = each_launch.start(
        each_launch.command("run", "sh", "-c", "echo last; exec >&-; read line"),
        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "last\n"
    assert select.select([process.stdout], [], [], PATIENCE_S)[0] and process.stdout.read() == ""
    assert process.poll() is None


@pytest.mark.parametrize("flags, ending", [([], signal.SIGPIPE), (["-t"], signal.SIGHUP)])
def test_head_ends_the_writer(each_launch, flags, ending):
    result = each_launch.call(
        ["bash", "-c", run(each_launch, "--timeout", "10s", *flags, "yes")
         + " | head -1; echo ${PIPESTATUS[0]}"])
    assert (result.stdout, result.stderr) == (f"y\n{128 + ending}\n", "")


def test_nohup_outlives_the_terminal_and_a_plain_job_does_not(each_launch):
    user, terminal = each_launch, host_shell(each_launch)
    user.host("mkfifo gate")
    log = user.repo / "nohup.out"
    terminal.send(f"nohup {run(user, 'sh', '-c', 'echo waiting; cat gate', 'kept-job')} &\n")
    wait_until(lambda: log.exists() and "waiting" in log.read_text(), "the job runs")
    terminal.send(run(user, "sh", "-c", ANSWER, "plain-job") + "\n")
    terminal.expect("ready")
    # Closes the master, and leaves a descriptor in its place for the clean-up.
    with open(os.devnull) as null:
        os.dup2(null.fileno(), terminal.master)
    terminal.process.wait(PATIENCE_S)
    wait_until(lambda: not processes_with("plain-job"), "the plain job is gone")
    assert processes_with("kept-job")
    user.host("echo finished >gate")
    wait_until(lambda: not processes_with("kept-job"), "the job ends")
    assert log.read_text().endswith("waiting\nfinished\n")
