"""Gives a test both ends of a connection through the gate, to play client and server in turn."""
import json
import queue
import socket
import ssl
import struct
import subprocess
import threading

from harness import PATIENCE_S

# Runs in the sandbox: connects where it is told to, and hands the socket out. It keeps a copy
# until it is released, as `binaries` asks who holds the socket.
DIALLER = """
import os, socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("dialler")
listener.listen()
print(flush=True)
test = listener.accept()[0]
while words := test.recv(999).decode().split():
    if words[0] == "env":
        test.send(os.environ[words[1]].encode())
    elif words[0] == "release":
        sock.close()
        test.send(b".")
    elif words[0] == "authorities":
        with open(os.environ["SSL_CERT_FILE"]) as file:
            socket.send_fds(test, [b"."], [file.fileno()])
    else:
        sock = socket.create_connection((words[0], int(words[1])))
        socket.send_fds(test, [b"."], [sock.fileno()])
"""


def policy(host, lines="access: read-only", enforcement="enforce"):
    """The text of a policy that inspects the requests to a host."""
    return f"""
version: 1
filesystem_policy: {{include_workdir: true, read_only: [/usr, /etc, /proc], read_write: [/tmp]}}
network_policies:
  the_api:
    endpoints:
      - host: {host}
        ports: [80, 443]
        protocol: rest
        enforcement: {enforcement}
        {lines}
    binaries: [{{path: "/**"}}]
"""


def events(user, kind="request"):
    """Those of the user's newest run."""
    result = user.hutch("logs", "--json")
    assert result.returncode == 0, result.stderr
    return [event for event in map(json.loads, result.stdout.splitlines())
            if event["kind"] == kind]


class End:
    """One end of a connection, in Latin-1 text."""

    def __init__(self, sock):
        self.sock = sock
        sock.settimeout(PATIENCE_S)
        self.file = sock.makefile("rb")

    def send(self, text):
        self.sock.sendall(text.encode("latin-1"))

    def read(self, count=-1):
        return self.file.read(count).decode("latin-1")

    def line(self):
        return self.file.readline().decode("latin-1")

    def head(self):
        text = ""
        while not text.endswith("\r\n\r\n"):
            line = self.line()
            assert line, f"the connection ended after {text!r}"
            text += line
        return text

    def status(self):
        return int(self.head().split()[1])

    def expect(self, text):
        assert self.read(len(text)) == text

    def chunk(self):
        size = int(self.line(), 16)
        return self.read(size + 2)[:-2] if size else ""

    def chunks(self):
        """The data of a chunked body. Its trailers are left to be read."""
        return "".join(iter(self.chunk, ""))

    def rest(self):
        """What comes until the connection ends in any way."""
        data = b""
        try:
            while piece := self.file.read1():
                data += piece
        except (ConnectionError, ssl.SSLError):
            pass
        return data.decode("latin-1")

    def half_close(self):
        socket.socket.shutdown(self.sock, socket.SHUT_WR)

    def close(self):
        self.file.close()
        self.sock.close()

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class Sandbox:
    """A running sandbox whose connections the test makes."""

    def __init__(self, user, *flags, **options):
        self.user = user
        self.process = user.start(user.command("run", *flags, "python3", "-Ic", DIALLER),
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        assert self.process.stdout.readline(), self.process.stderr.read()
        self.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.control.connect(str(user.repo / "dialler"))
        (user.repo / "dialler").unlink()
        self.context = None

    def env(self, name):
        self.control.send(f"env {name}".encode())
        return self.control.recv(999).decode()

    def _fetch(self, words):
        self.control.send(words.encode())
        descriptors = socket.recv_fds(self.control, 1, 1)[1]
        assert descriptors, self.process.stderr.read()
        return descriptors[0]

    def dial(self, host, port):
        return socket.socket(fileno=self._fetch(f"{host} {port}"))

    def release(self):
        self.control.send(b"release")
        assert self.control.recv(1)

    def tls_context(self):
        if not self.context:
            with open(self._fetch("authorities")) as file:
                self.context = ssl.create_default_context(cadata=file.read())
            self.context.verify_flags |= ssl.VERIFY_X509_STRICT
            self.context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        return self.context

    def connect(self, host, tls=False, port=None, server_name=None):
        sock = self.dial(host, port or (443 if tls else 80))
        if tls:
            sock = self.tls_context().wrap_socket(
                sock, server_hostname=server_name or host, suppress_ragged_eofs=False)
        return End(sock)

    def end(self):
        """Lets the command exit; gives the events of its requests."""
        self.control.close()
        said = self.process.communicate(timeout=PATIENCE_S)[1]
        assert self.process.returncode == 0 and "Sanitizer" not in said, said
        return events(self.user)


class Wires:
    """Connections from a sandbox to one port of a host."""

    def __init__(self, sandbox, host, tls):
        self.sandbox, self.host, self.name, self.tls = sandbox, host, host.name, tls
        self.accepted = queue.Queue()
        self.released = threading.Event()
        host.tcp(443 if tls else 80, self._hold, tls=tls)
        host.internet.keep(self)

    def _hold(self, sock):
        self.accepted.put(sock)
        self.released.wait()

    def open(self):
        """The client's end and the server's."""
        client = self.sandbox.connect(self.name, self.tls)
        server = End(self.accepted.get(timeout=PATIENCE_S))
        self.sandbox.release()
        return client, server

    def request(self, line="GET /", *fields):
        return "\r\n".join([f"{line} HTTP/1.1", f"Host: {self.name}", *fields, "", ""])

    def ask(self, line="GET /", *fields):
        """Both ends, once a request's head has arrived unchanged."""
        client, server = self.open()
        client.send(self.request(line, *fields))
        server.expect(self.request(line, *fields))
        return client, server

    def close(self):
        self.released.set()
