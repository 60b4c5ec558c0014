"""Usage: nameserver.py ADDRESS DIRECTORY

The test network's DNS server; it goes into the background once it listens. It answers from the
files in DIRECTORY/names, which tests/e2e/internet.py writes, and appends each question to
DIRECTORY/queries, with the test that owns the name.
"""
import ipaddress
import json
import os
import socketserver
import struct
import sys
import time
from pathlib import Path

ADDRESS, DIRECTORY = sys.argv[1], Path(sys.argv[2])
HEADER_BYTES = 12
TYPE_OF_VERSION = {4: 1, 6: 28}
ANSWER, NO_SUCH_NAME = 0x8580, 0x8583


def parse_question(packet):
    """Its name, its type and its bytes."""
    labels, at = [], HEADER_BYTES
    while packet[at]:
        labels.append(packet[at + 1:at + 1 + packet[at]].decode("latin-1").lower())
        at += 1 + packet[at]
    kind, = struct.unpack_from("!H", packet, at + 1)
    return ".".join(labels), kind, packet[HEADER_BYTES:at + 5]


def look_up(name):
    try:
        return json.loads((DIRECTORY / "names" / name.replace("/", "%")).read_text())
    except (OSError, ValueError):
        return {}


def resource(address):
    """It may not be cached, so that a change shows at once."""
    return struct.pack("!HHHIH", 0xc000 | HEADER_BYTES, TYPE_OF_VERSION[address.version], 1, 0,
                       len(address.packed)) + address.packed


class Query(socketserver.BaseRequestHandler):
    def handle(self):
        packet, sock = self.request
        name, kind, question = parse_question(packet)
        with open(DIRECTORY / "queries", "a") as log:
            log.write(json.dumps([name, look_up(name).get("owner")]) + "\n")
        while (record := look_up(name)).get("stalled"):
            time.sleep(0.01)
        addresses = map(ipaddress.ip_address, record.get("addresses", []))
        answers = [resource(each) for each in addresses if TYPE_OF_VERSION[each.version] == kind]
        header = struct.pack("!5H", ANSWER if record else NO_SUCH_NAME, 1, len(answers), 0, 0)
        sock.sendto(packet[:2] + header + question + b"".join(answers), self.client_address)


class Server(socketserver.ThreadingUDPServer):
    daemon_threads = True


if __name__ == "__main__":
    (DIRECTORY / "queries").touch()
    server = Server((ADDRESS, 53), Query)
    if os.fork() == 0:
        os.setsid()
        server.serve_forever()
