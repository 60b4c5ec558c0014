"""Network clients that run inside a sandbox; see User.client()."""
import errno
import socket
import time

PATIENCE_S = 60


def connect(host, port):
    sock = socket.create_connection((host, port), PATIENCE_S)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def secure(sock, name):
    import ssl  # slow to load, and few need it
    return ssl.create_default_context().wrap_socket(sock, server_hostname=name)


def read_until(sock, ending):
    """Up to and including `ending`, or to the end of the stream."""
    data = b""
    while not data.endswith(ending) and (byte := sock.recv(1)):
        data += byte
    return data


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(65536), b""))


def dribble(sock, pieces):
    """The pauses keep the pieces in segments and reads of their own."""
    for piece in pieces:
        sock.sendall(piece)
        time.sleep(0.02)


def outcome(action):
    """What it returns, or "refused" if connect() failed, or "cut" if the connection did later."""
    try:
        return action() or "cut"
    except ConnectionRefusedError:
        return "refused"
    except (ConnectionError, EOFError):
        return "cut"
    except OSError as error:
        if error.errno in (errno.EHOSTUNREACH, errno.ENETUNREACH):
            return "refused"
        if type(error).__name__ in ("SSLEOFError", "SSLZeroReturnError"):
            return "cut"
        raise


def status(sock):
    """Reads one response with a stated length."""
    head = read_until(sock, b"\r\n\r\n").decode().lower()
    if "content-length:" in head:
        for _ in range(int(head.partition("content-length:")[2].split()[0])):
            sock.recv(1)
    return head[9:12]


def request(sock, host, target="/", more=""):
    sock.sendall(f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n".encode())
    return status(sock)


def get(host, port=80, claim=None):
    """The outcome of one plain request."""
    claim = claim or (f"[{host}]" if ":" in host else host)
    return outcome(lambda: request(connect(host, port), claim))


def exchange(sock, data=b"ping"):
    sock.sendall(data)
    return sock.recv(65536).decode()


def ping(host, port):
    return outcome(lambda: exchange(connect(host, port)))


def whole(hello):
    return [hello]


def in_segments(hello):
    return [hello[:1], hello[1:4], hello[4:9], hello[9:100], hello[100:-1], hello[-1:]]


def in_records(hello):
    parts = [hello[5:7]] + [hello[at:at + 16] for at in range(7, len(hello), 16)]
    records = [hello[:3] + len(part).to_bytes(2, "big") + part for part in parts]
    return [records[0], b"".join(records[1:])]


def handshake(host, claim, split=whole):
    """The outcome of a TLS handshake whose ClientHello goes out as `split` cuts it."""
    import ssl
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=claim)

    def step():
        try:
            tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        except ssl.SSLError as alert:
            raise EOFError from alert
        return True

    def shake():
        sock = connect(host, 443)
        step()
        dribble(sock, split(outgoing.read()))
        while data := sock.recv(65536):
            incoming.write(data)
            if step():
                return "shaken"
            sock.sendall(outgoing.read())

    return outcome(shake)


def resolver():
    with open("/etc/resolv.conf") as lines:
        return next(line.split()[1] for line in lines if line.startswith("nameserver"))


def question(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return b"id\1\0\0\1\0\0\0\0\0\0" + labels + b"\0" + kind.to_bytes(2, "big") + b"\0\1"


def datagrams(address, port):
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    sock.settimeout(PATIENCE_S)
    sock.connect((address, port))
    return sock


def send_datagram(address, port, data):
    """The name of the error that it meets, or the answer."""
    try:
        sock = datagrams(address, port)
        sock.send(data)
        return sock.recv(4096)
    except OSError as error:
        return errno.errorcode[error.errno]
