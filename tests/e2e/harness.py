"""Accounts, projects and terminals for black-box tests. It expects to be under tests/testbed."""
import fcntl
import json
import os
import select
import struct
import subprocess
import termios
import textwrap
import time
from pathlib import Path

HUTCH = "/opt/hutch/bin/hutch"
SYSTEM_PATH = "/opt/hutch/bin:/usr/local/bin:/usr/bin:/bin"
PATIENCE_S = 60
COPY_ETC = "cd /etc; mount -t tmpfs tmpfs /etc; cp -a . /etc"


def wait_until(condition, what, pause_s=0.01):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause_s)


def processes_with(word):
    """The pids of the living processes that have `word` as an argument."""
    pids = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if word.encode() in (entry / "cmdline").read_bytes().split(b"\0"):
                pids.append(int(entry.name))
        except OSError:
            pass
    return pids


def gate_of(keeper):
    """The pid of that process's hutch-gate, or None."""
    for pid in Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().split():
        if Path(f"/proc/{pid}/comm").read_text() == "hutch-gate\n":
            return int(pid)
    return None


class Terminal:
    """A program that leads a session on a pseudo-terminal."""

    def __init__(self, user, argv, rows=24, columns=80, **options):
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, user.uid, user.uid)
        self.resize(rows, columns)
        self.seen = ""
        self.unread = ""
        self.process = user.start(
            ["setsid", "--ctty", *argv], stdin=self.slave, stdout=self.slave, stderr=self.slave,
            **options)
        user.terminals.append(self)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send(self, text):
        os.write(self.master, text.encode())

    def _read(self, timeout_s):
        if not select.select([self.master], [], [], timeout_s)[0]:
            return False
        text = os.read(self.master, 65536).decode(errors="replace")
        self.seen += text
        self.unread += text
        return True

    def expect(self, text):
        """Reads up to and including `text`, and returns what came before it."""
        while text not in self.unread:
            assert self._read(PATIENCE_S), f"{text!r} never came; the screen has {self.seen!r}"
        before, _, self.unread = self.unread.partition(text)
        return before

    def is_raw(self):
        return not termios.tcgetattr(self.slave)[3] & termios.ISIG

    def wait(self):
        deadline = time.monotonic() + 2 * PATIENCE_S
        while self._read(0.01) or self.process.poll() is None:
            assert time.monotonic() < deadline, f"it never ends; the screen has {self.seen!r}"
        while self._read(0):
            pass
        return self.process.returncode

    def close(self):
        os.close(self.master)
        os.close(self.slave)


class User:
    """An account with a home of its own, a key in it, and a git checkout."""

    def __init__(self, uid, home):
        self.uid = uid
        self.home = Path(home)
        self.repo = self.home / "project"
        self.env = {"HOME": str(home), "PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "TERM": "xterm"}
        self.quirks = []
        self.groups = []
        self.started = []
        self.terminals = []
        self.endings = []
        self.mounts_pid = None
        self.mkdir(self.home)
        self.home.chmod(0o700)
        self.key = self.write(self.home / ".ssh/id_test", "made-up key\n", 0o600)
        self.write(self.home / ".gitconfig",
                   "[user]\nname = Test User\nemail = test@example.invalid\n"
                   "[init]\ndefaultBranch = main\n")
        self.make_repo(self.repo)

    @property
    def state(self):
        return self.home / ".local/state/hutch"

    def mkdir(self, path):
        path = self.repo / path
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir()
            os.chown(path, self.uid, self.uid)
        return path

    def write(self, path, text, mode=0o644):
        path = self.repo / path
        self.mkdir(path.parent)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.chown(path, self.uid, self.uid)
        path.chmod(mode)
        return path

    def link(self, path, target):
        path = self.repo / path
        self.mkdir(path.parent)
        path.symlink_to(target)
        os.lchown(path, self.uid, self.uid)
        return path

    def make_repo(self, path):
        self.write(path / "README", "hello\n")
        self.host("git init -q && git add . && git commit -qm first", cwd=path)
        return path

    def private_mounts(self, script):
        """Moves the user's later commands to a mount namespace that root's script has set up."""
        assert not self.mounts_pid
        holder = subprocess.Popen(["unshare", "--mount", "sh", "-ec", f"{script}\necho; exec cat"],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.started.append(holder)
        assert holder.stdout.readline()
        self.mounts_pid = holder.pid

    def private_etc(self):
        """Moves the user's later commands to a mount namespace with a copy of /etc.

        Gives the path by which the test can change that copy:
            (user.private_etc() / "hosts").write_text(...)
        """
        if not self.mounts_pid:
            self.private_mounts(COPY_ETC)
        return Path(f"/proc/{self.mounts_pid}/root/etc")

    def start(self, argv, cwd=None, env=None, lazily=False, **options):
        """With `lazily` the process may still be root's when this returns.

        Python can then use vfork. Copying pytest's memory is a fifth of a short test's time.
        """
        merged = {name: str(value) for name, value in {**self.env, **(env or {})}.items()
                  if value is not None}
        cwd, uid = cwd or self.repo, self.uid
        if self.mounts_pid:
            argv = ["/usr/bin/nsenter", "-m", "-t", self.mounts_pid, "-S", uid, "-G", uid,
                    "/usr/bin/env", "-C", cwd, *argv]
            cwd, uid = "/", 0
        if lazily:
            groups = ",".join(map(str, self.groups))
            argv = ["/usr/bin/setpriv", f"--reuid={uid}", f"--regid={uid}",
                    f"--groups={groups}" if groups else "--clear-groups", "--", *argv]
        else:
            options.update(user=uid, group=uid, extra_groups=self.groups)
        process = subprocess.Popen([str(word) for word in argv], cwd=cwd, env=merged,
                                   encoding="utf-8", errors="replace", **options)
        self.started.append(process)
        return process

    def call(self, argv, input=None, **options):
        options.setdefault("stdin", subprocess.DEVNULL if input is None else subprocess.PIPE)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        process = self.start(argv, lazily=True, **options)
        stdout, stderr = process.communicate(input, timeout=3 * PATIENCE_S)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def host(self, script, **options):
        """Runs a script outside any sandbox; it must succeed."""
        result = self.call(["sh", "-ec", script], **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def command(self, *args):
        pretend = ["/opt/helpers/pretend", *self.quirks, "--"] if self.quirks else []
        return [*pretend, HUTCH, *args]

    def hutch(self, *args, **options):
        return self.call(self.command(*args), **options)

    def sh(self, script, *flags, **options):
        """Runs a script in a sandbox."""
        return self.hutch("run", *flags, "sh", "-ec", script, **options)

    def ok(self, script, *flags, **options):
        """The same for one that must succeed; gives its output."""
        result = self.sh(script, *flags, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def denied(self, script, *flags, **options):
        """Whether the script fails in a sandbox that did start."""
        result = self.sh(f"echo started; {script}", *flags, **options)
        assert result.stdout.startswith("started"), result.stderr
        return result.returncode not in (0, 125, 127)

    def python(self, code, *flags, **options):
        result = self.hutch("run", *flags, "python3", "-c", code, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def client(self, code, *flags, **options):
        """Runs Python with the functions of client.py at hand; gives the lines that it prints."""
        return self.python(self.client_code(code), *flags, **options).splitlines()

    def client_code(self, code):
        self.write("client.py", Path(__file__).with_name("client.py").read_text())
        return "from client import *\n" + textwrap.dedent(code)

    def report(self, *args, **options):
        """Runs with --report; gives the process and the report."""
        path = self.home / "report.json"
        result = self.hutch("run", "--report", path, *args, **options)
        return result, json.loads(path.read_text())

    def session(self, *flags, **options):
        return Session(self, flags, options)

    def terminal(self, *args, **options):
        return Terminal(self, self.command(*args), **options)

    def create(self, name, *flags, **options):
        """Makes a named sandbox; it must succeed."""
        result = self.hutch("create", name, *flags, **options)
        assert result.returncode == 0, result.stderr
        return Box(self, name)

    def sandboxes(self):
        """What `hutch ls` lists, by name."""
        result = self.hutch("ls", "--json", cwd="/")
        assert result.returncode == 0, result.stderr
        return {entry["name"]: entry for entry in json.loads(result.stdout)}

    def close(self):
        """Also removes every named or reused sandbox, however it was made."""
        lasting = [path.name for path in self.state.glob("sandboxes/*")]
        if lasting:
            self.call([HUTCH, "rm", *lasting], cwd="/")
        for process in self.started:
            with process:
                process.kill()
        for terminal in self.terminals:
            terminal.close()
        for ending in self.endings:
            ending()


class Box:
    """A named sandbox."""

    def __init__(self, user, name):
        self.user = user
        self.name = name

    def exec(self, *args, **options):
        return self.user.hutch("exec", self.name, *args, **options)

    def ok(self, script, *flags, **options):
        """Runs a script that must succeed; gives its output."""
        result = self.exec(*flags, "sh", "-ec", script, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def do(self, verb, *args, **options):
        """`hutch VERB NAME ...`, which must succeed."""
        result = self.user.hutch(verb, self.name, *args, **options)
        assert result.returncode == 0, result.stderr
        return result

    def inspect(self):
        return json.loads(self.do("inspect", "--json").stdout)


class Session:
    """A shell in a running sandbox, for tests that act on the host in between."""

    def __init__(self, user, flags, options):
        self.process = user.start(
            user.command("run", *flags, "sh"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, **options)
        assert self.works("true")

    def output(self, script):
        self.process.stdin.write(f"( {script} ) 2>&1 </dev/null; echo \"@@$?\"\n")
        self.process.stdin.flush()
        text = ""
        while "@@" not in text:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            text += line
        text, _, status = text.rpartition("@@")
        return int(status), text

    def works(self, script):
        return self.output(script)[0] == 0

    def end(self):
        """Lets the shell exit; gives what hutch said."""
        return self.process.communicate(timeout=PATIENCE_S)[1]
