"""Starts a server in the testbed's second network namespace, and the peers that lead to it.

This needs root. What it starts ends with the testbed.
"""
import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .measure import Command, Unmeasurable

HOST, ADDRESS = "bench.test", "203.0.113.2"
# Sandboxes see /opt.
FILES = Path("/opt/bench")
CERTIFICATE, KEY, CLIENT = FILES / "server.pem", FILES / "server.key", FILES / "client.py"
RELAY_PORTS = {80: 8080, 443: 8443}


@dataclass(frozen=True)
class Way:
    """How curl gets to the server: what it runs under, and the options that it needs."""
    name: str
    under: Command = ()
    options: Command = ()


def start_server() -> None:
    FILES.mkdir()
    shutil.copy(Path(__file__).with_name("client.py"), CLIENT)
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-subj", f"/CN={HOST}", "-addext",
                    f"subjectAltName=DNS:{HOST}", "-out", CERTIFICATE, "-keyout", KEY],
                   check=True, capture_output=True)
    # Not in DNS: a slow name server would hide the cost of the gate's own resolver.
    with open("/etc/hosts", "a") as hosts:
        print(ADDRESS, HOST, file=hosts)
    server = subprocess.Popen(["nsenter", "--net=/run/netns/internet", sys.executable, "-m",
                               "benchmark.server", ADDRESS, CERTIFICATE, KEY],
                              stdout=subprocess.PIPE)
    if not server.stdout or not server.stdout.readline():
        raise Unmeasurable("the server did not start")


def listens(port: int) -> bool:
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0


def start_socat() -> Way:
    """With a large buffer: its default of 8 KiB would make it an easy peer."""
    for port, near in RELAY_PORTS.items():
        relay = subprocess.Popen(["socat", f"-b{256 << 10}",
                                  f"TCP-LISTEN:{near},bind=127.0.0.1,fork,reuseaddr",
                                  f"TCP:{ADDRESS}:{port}"])
        while not listens(near):
            if relay.poll() is not None:
                raise Unmeasurable("socat did not start")
            time.sleep(0.01)
    return Way("socat relay", options=[
        word for port, near in RELAY_PORTS.items()
        for word in ("--connect-to", f":{port}:127.0.0.1:{near}")])


def start_slirp(account: pwd.struct_passwd) -> Way:
    """With the MTU that rootless Podman gives it."""
    holder = subprocess.Popen(["unshare", "-rn", "sh", "-c", "echo; exec sleep infinity"],
                              user=account.pw_uid, group=account.pw_gid, stdout=subprocess.PIPE)
    if not holder.stdout or not holder.stdout.readline():
        raise Unmeasurable("could not make a network namespace for slirp4netns")
    ready, signal = os.pipe()
    subprocess.Popen(["slirp4netns", "--configure", "--mtu=65520", f"--ready-fd={signal}",
                      str(holder.pid), "tap0"], pass_fds=[signal], stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL)
    os.close(signal)
    with open(ready, "rb") as pipe:
        if not pipe.read(1):
            raise Unmeasurable("slirp4netns did not start; it needs /dev/net/tun")
    return Way("slirp4netns", ["nsenter", "-U", "-n", "--preserve-credentials",
                               f"-t{holder.pid}"])
