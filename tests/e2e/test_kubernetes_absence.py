"""A sandbox in a cluster while its keeper is cut off or gone, and the key that lets one back in."""
import base64
import contextlib
import hashlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest

from boxes import TOKEN, descendants, refusal, sleeper
from harness import processes_with, wait_until
from images import Image
from kubernetes_driver import documented_rules
from test_guest_network import CURL, layer_with

pytestmark = pytest.mark.slow

# Runs each order that appears in /sandbox, and leaves its output and status beside it.
SERVANT = """
    set +e
    while sleep 0.1; do
        [ -e order ] || continue
        sh order >draft 2>&1; echo "status $?" >>draft; rm order; mv draft outcome
    done"""

# Prints each way into hutch's own processes that is open. The twin is a process of the same user.
PRY = """
    for pid in /proc/[0-9]*; do
        name=$(cat $pid/comm 2>/dev/null) || continue
        case $name in hutch-*|sleep) echo "saw $name";; *) continue;; esac
        for file in environ mem; do (: <$pid/$file) 2>/dev/null && echo "read $name"; done
        readlink $pid/fd/0 >/dev/null && echo "read $name"
    done; true"""


class Pod:
    """A sandbox whose background can be given work through its volume, which takes no keeper."""

    def __init__(self, kubernetes, box, seconds):
        [claim] = kubernetes.get("persistentvolumeclaims")
        self.volume = kubernetes.volume(claim["metadata"]["name"])
        box.ok(f"({SERVANT}) >/dev/null 2>&1 &")
        sleeper(box, seconds)

    def run(self, script):
        (self.volume / "outcome").unlink(missing_ok=True)
        (self.volume / "next").write_text(script)
        (self.volume / "next").rename(self.volume / "order")
        wait_until((self.volume / "outcome").exists, "the background has done it")
        return (self.volume / "outcome").read_text()


def name_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def is_asleep(pid):
    return "State:\tS" in Path(f"/proc/{pid}/status").read_text()


def below_keeper(box, name):
    [pid] = [pid for pid in descendants(box.inspect()["pid"]) if name_of(pid) == name]
    return pid


def memory_of(pid):
    regions = [line.split()[:2] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        spans = [[int(end, 16) for end in span.split("-")] for span, mode in regions if "w" in mode]
        return b"".join(os.pread(memory.fileno(), end - start, start) for start, end in spans)


def end_keeper(box, *signals, with_children=False):
    keeper = box.inspect()["pid"]
    for number, pid in itertools.product(signals, [keeper, *descendants(keeper) * with_children]):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    wait_until(lambda: box.inspect()["state"] == "detached", "the keeper is gone")


@contextlib.contextmanager
def cut_off(kubernetes, box):
    """The stream breaks, and the cluster refuses another."""
    losses = box.do("logs").stdout.count("is lost")
    kubernetes.grant([])
    try:
        os.kill(below_keeper(box, "kubectl"), signal.SIGKILL)
        wait_until(lambda: box.do("logs").stdout.count("is lost") > losses, "the loss is logged")
        yield
    finally:
        kubernetes.grant(documented_rules(kubernetes.cluster))


def test_a_lost_stream_stops_egress_and_loses_nothing(user, kubernetes, internet):
    site, other = internet.host(), internet.host()
    server = site.http()
    other.http()
    box = user.create("box", *kubernetes.flags(user, Image()), "--allow", site.name,
                      "--allow", other.name)
    assert box.ok(f"wget -qO- http://{other.name}/") == "hello"
    pod = Pod(kubernetes, box, "86401")
    fetch = f"timeout 1 wget -qO- http://{site.name}/ || echo stopped"
    allow = "allow", "box", "later.example"
    configure = "agent-config", "box", user.write(user.home / "config/file", "given\n").parent
    keepers_files = Path(f"/proc/{box.inspect()['pid']}/fd")
    text = "".join(f"{number}\n" for number in range(300000))
    echo = user.start(user.command("exec", "box", "sh", "-c", "echo began; cat; exit 7"),
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert echo.stdout.readline() == "began\n"

    with cut_off(kubernetes, box):
        echo.stdin.write("meanwhile\n")
        echo.stdin.flush()
        assert pod.run(f"echo kept >file; {fetch}").endswith("stopped\nstatus 0\n")
        assert not server.requests
        # Whoever gives up on a command must not find later that it has run.
        held = set(keepers_files.iterdir())
        unwanted = user.start(user.command("exec", "box", "--detach", "touch", "unwanted"))
        wait_until(lambda: set(keepers_files.iterdir()) - held and is_asleep(unwanted.pid),
                   "it has asked the keeper")
        unwanted.kill()
        unwanted.wait()
        assert "rules stay as they are" in refusal(user, *allow)
        assert "is lost" in refusal(user, *configure)
        box.do("revoke", other.name)

    assert echo.stdout.readline() == "meanwhile\n"
    os.kill(below_keeper(box, "kubectl"), signal.SIGKILL)
    assert echo.communicate(text, timeout=120)[0] == text
    assert echo.returncode == 7
    assert box.ok(f"cat file; wget -qO- http://{site.name}/") == "kept\nhello"
    assert not (pod.volume / "unwanted").exists()
    assert "is back" in box.do("logs").stdout
    assert box.exec("wget", "-qO-", f"http://{other.name}/").returncode == 1
    assert user.hutch(*allow).returncode == user.hutch(*configure).returncode == 0

    # A stream that stalls is not known to be lost.
    carrier = below_keeper(box, "kubectl")
    user.write(user.home / "config/file", "late\n")
    os.kill(carrier, signal.SIGSTOP)
    assert "has not answered for 10 seconds" in refusal(user, *configure)
    assert "yet to take the last" in refusal(user, *configure)
    os.kill(carrier, signal.SIGKILL)
    wait_until(lambda: b"late\n" in (user.state / "sandboxes/box/agent-config").read_bytes(),
               "it is stored")
    assert box.ok("cat /run/hutch/config/current/file") == "late\n"
    assert user.hutch(*configure).returncode == 0

    with cut_off(kubernetes, box):
        assert "forbidden" in refusal(user, "stop", "box")
        assert "forbidden" in refusal(user, "start", "box")
    assert box.inspect()["state"] == "detached" and processes_with("86401")
    box.do("stop")
    assert not processes_with("86401")


def test_a_new_keeper_takes_over_only_with_the_key(user, kubernetes, internet):
    site, local = internet.host(), internet.loopback()
    server = site.https()
    user.env.update(TOKEN=TOKEN, SSL_CERT_FILE=internet.ca_file, SSH_AUTH_SOCK=user.home / "agent")
    user.start(["ssh-agent", "-D", "-a", user.home / "agent"], stdout=subprocess.DEVNULL)
    wait_until((user.home / "agent").exists, "the agent listens")
    identity = user.host("ssh-keygen -qt ed25519 -N '' -f ~/id; ssh-add -q ~/id; ssh-add -L")
    image = Image(layer_with(CURL), layer_with("/usr/bin/ssh-add"))
    box = user.create("box", *kubernetes.flags(user, image), "--secret", f"TOKEN@{site.name}",
                      "--host-port", f"{local.port}:7000", "--ssh-agent")
    pod = Pod(kubernetes, box, "86402")
    box.ok("echo inside >/tmp/index.html; httpd -p 127.0.0.1:8000 -h /tmp")
    ways_out = [f'curl -s -H "Authorization: Bearer $TOKEN" https://{site.name}/',
                "curl -s http://127.0.0.1:7000/", "ssh-add -L"]
    everything = "; ".join([*ways_out, "curl -s http://127.0.0.1:8000/", "hutch why >/dev/null"])
    assert box.ok(everything) == f"hellohello{identity}inside\n"

    key_file = user.state / "sandboxes/box/key"
    head, _, encoded = key_file.read_text().rpartition("\n")
    key = base64.b64decode(encoded)
    manifest = str(kubernetes.get("pods"))
    key_hash = hashlib.sha256(key).hexdigest()
    assert key_hash in manifest
    assert encoded not in manifest and key.hex() not in manifest
    assert key in memory_of(below_keeper(box, "hutch-ferry"))
    forks = [pid for pid in processes_with(key_hash)
             if name_of(pid) in ("hutch-init", "hutch-spawner")]
    assert len(forks) == 3 and not any(key in memory_of(pid) for pid in forks)
    pried = set(box.ok(PRY).splitlines())
    assert {"saw hutch-anchor", "saw hutch-hatch", "saw hutch-init", "saw hutch-spawner"} <= pried
    assert {line for line in pried if line.startswith("read")} == {"read sleep"}

    # As a machine that loses its power, which tells the pod nothing.
    end_keeper(box, signal.SIGSTOP, signal.SIGKILL, with_children=True)
    assert "hutch start box" in refusal(user, "exec", "box", "true", status=125)
    assert pod.run("curl -s http://127.0.0.1:8000/") == "inside\nstatus 0\n"
    key_file.write_text(f"{head}\n{base64.b64encode(bytes(32)).decode()}")
    assert "another key" in refusal(user, "start", "box")
    key_file.write_text(f"{head}\n{encoded}")
    box.do("start", env={"TOKEN": "made-up-successor"})
    assert box.ok(everything) == f"hellohello{identity}inside\n"
    assert server.requests[-1].headers["Authorization"] == "Bearer made-up-successor"

    # As a machine that shuts down.
    end_keeper(box, signal.SIGTERM)
    assert not any(pod.run(way).endswith("status 0\n") for way in ways_out)
    assert len(server.requests) == len(local.requests) == 2
    box.do("start")
    assert pod.run(everything) == f"hellohello{identity}inside\nstatus 0\n"
    assert processes_with("86402")

    end_keeper(box, signal.SIGKILL)
    kubernetes.evict(kubernetes.get("pods")[0]["metadata"]["name"])
    wait_until(lambda: not kubernetes.get("pods"), "the pod is gone")
    assert "while hutch was away" in box.do("start").stderr
    assert box.ok("ls outcome") == "outcome\n"
