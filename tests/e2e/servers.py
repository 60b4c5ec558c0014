"""TCP and HTTP servers that run in threads of the test's own process."""
import collections
import contextlib
import http.server
import socket
import threading

# `headers` ignores case, and has get_all(). `client` tells one connection from another.
Request = collections.namedtuple("Request", "method target headers body client")


class Server:
    """Calls `function(socket)` for each connection; `connections` lists where they came from.

    `tls` is a function that gives an SSLContext, or None.
    """

    def __init__(self, listener, function, tls=None):
        self.listener, self.function, self.tls = listener, function, tls
        self.port = listener.getsockname()[1]
        self.connections = []
        self.open = set()
        self.thread = threading.Thread(target=self._accept, daemon=True)
        self.thread.start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, client = self.listener.accept()
                self.connections.append(client)
                threading.Thread(target=self._serve, args=(sock,), daemon=True).start()

    def _serve(self, sock):
        # Many tests are about connections that are cut short.
        with contextlib.suppress(OSError):
            try:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.tls:
                    sock = self.tls().wrap_socket(
                        sock, server_side=True, do_handshake_on_connect=False)
                self.open.add(sock)
                if self.tls:
                    sock.do_handshake()
                self.function(sock)
            finally:
                self.open.discard(sock)
                sock.close()

    def close(self):
        for sock in [self.listener, *self.open.copy()]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


def echo(sock):
    while data := sock.recv(65536):
        sock.sendall(data)


def hello(_request):
    return 200, {}, b"hello"


class HttpServer(Server):
    """HTTP/1.1 with keep-alive. `requests` lists those that arrived whole.

    `handler(request)` returns (status, headers, body). The body is bytes, or an iterator of bytes
    that is sent chunked, or a function that takes the socket over, as after an upgrade.
    """

    def __init__(self, listener, handler=None, tls=None):
        self.handler = handler or hello
        self.requests = []
        super().__init__(listener, lambda sock: Exchange(sock, sock.getpeername(), self), tls)


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def read_exactly(self, count):
        data = self.rfile.read(count)
        if len(data) < count:
            raise ConnectionError("the body was cut short")
        return data

    def read_chunk(self):
        line = self.rfile.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the body was cut short")
        chunk = self.read_exactly(int(line.split(b";")[0], 16))
        while self.rfile.readline().strip():  # the end of the chunk, or trailers
            pass
        return chunk

    def read_body(self):
        if self.headers.get("Transfer-Encoding", "").lower().endswith("chunked"):
            return b"".join(iter(self.read_chunk, b""))
        return self.read_exactly(int(self.headers.get("Content-Length", 0)))

    def send_head(self, status, headers, framing):
        self.send_response_only(status)
        given = {name.lower() for name in headers}
        if status in (101, 204, 304) or given & {"content-length", "transfer-encoding"}:
            framing = {}
        for name, value in {**headers, **framing}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_stream(self, pieces, chunked):
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if chunked else piece)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    def answer(self):
        # Not self.path, which is tidied.
        request = Request(self.command, self.requestline.split()[1], self.headers,
                          self.read_body(), self.client_address)
        self.server.requests.append(request)
        status, headers, body = self.server.handler(request)
        wanted = self.command != "HEAD" and status not in (204, 304)
        if callable(body):
            self.send_head(status, headers, {})
            self.close_connection = True
            body(self.connection)
        elif isinstance(body, bytes):
            self.send_head(status, headers, {"Content-Length": len(body)})
            if wanted:
                self.wfile.write(body)
        else:
            self.send_head(status, headers, {"Transfer-Encoding": "chunked"})
            if wanted:
                self.send_stream(body, "content-length" not in map(str.lower, headers))
