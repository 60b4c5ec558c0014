"""The far end of the network's benchmarks: HTTP on 80, HTTPS on 443 and an echo on 7.

Usage: python3 -m benchmark.server ADDRESS CERTIFICATE KEY

GET /N gives N bytes. Plain bodies leave by sendfile and encrypted ones a mebibyte at a time, so
that the kernel and OpenSSL set the pace and Python does not.
"""
import contextlib
import os
import resource
import socket
import ssl
import sys
import threading
from collections.abc import Callable

BLOCK = memoryview(bytes(1 << 20))
BLOCK_FILE = os.memfd_create("block")


def send_body(sock: socket.socket, size: int) -> None:
    while size:
        count = min(size, len(BLOCK))
        if isinstance(sock, ssl.SSLSocket):
            size -= sock.send(BLOCK[:count])
        else:
            size -= os.sendfile(sock.fileno(), BLOCK_FILE, 0, count)


def http(sock: socket.socket) -> None:
    with sock, sock.makefile("rb") as reader:
        while request := reader.readline():
            unread = 0
            while (line := reader.readline().lower()).strip():
                if line.startswith(b"content-length:"):
                    unread = int(line.partition(b":")[2])
            while unread and (data := reader.read(min(unread, len(BLOCK)))):
                unread -= len(data)
            size = int(request.split()[1][1:])
            sock.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
            send_body(sock, size)


def echo(sock: socket.socket) -> None:
    while data := sock.recv(4096):
        sock.sendall(data)


def serve(listener: socket.socket, protocol: Callable[[socket.socket], None]) -> None:
    def converse(sock: socket.socket) -> None:
        with sock, contextlib.suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            protocol(sock)

    while True:
        threading.Thread(target=converse, args=(listener.accept()[0],)).start()


def main(address: str, certificate: str, key: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    os.write(BLOCK_FILE, BLOCK)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def https(sock: socket.socket) -> None:
        http(context.wrap_socket(sock, server_side=True))

    for port, protocol in (80, http), (443, https), (7, echo):
        listener = socket.create_server((address, port), backlog=1024)
        threading.Thread(target=serve, args=(listener, protocol)).start()
    print("listening", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
