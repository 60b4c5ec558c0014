"""UDP, DNS and Unix datagrams in a degraded sandbox, whose supervisor carries them."""
import json
import socket
from pathlib import Path

import pytest

import datagram_cases

BARE = pytest.mark.parametrize("degraded", ["bare"], indirect=True)
STAND_IN = "198.18.64.0"

NODE = """
const dns = require("dns").promises, dgram = require("dgram"), name = process.argv[1];
const server = dgram.createSocket("udp4"), client = dgram.createSocket("udp4");
server.on("message", (data, from) => server.send(data, from.port, from.address));
server.bind(4000, () => client.connect(4000, () => client.send("echo")));
client.on("message", async data => {
    console.log(`${data}`, (await dns.resolve4(name))[0], (await dns.lookup(name)).address);
    process.exit();
});
"""
GO = """package main
import ("context"; "fmt"; "net"; "os")
func main() {
    server, _ := net.ListenPacket("udp", ":4000")
    client, _ := net.Dial("udp", "127.0.0.1:4000")
    client.Write([]byte("echo"))
    data := make([]byte, 9)
    count, from, _ := server.ReadFrom(data)
    server.WriteTo(data[:count], from)
    count, _ = client.Read(data)
    found, _ := (&net.Resolver{PreferGo: true}).LookupHost(context.Background(), os.Args[1])
    fmt.Println(string(data[:count]), found[0])
}
"""
JAVA = """import java.net.*;
class Echo {
    public static void main(String[] names) throws Exception {
        var server = new DatagramSocket(4000);
        var packet = new DatagramPacket(new byte[9], 9);
        new DatagramSocket().send(
            new DatagramPacket("echo".getBytes(), 4, InetAddress.getLoopbackAddress(), 4000));
        server.receive(packet);
        System.out.println(new String(packet.getData(), 0, packet.getLength()) + " " +
                           InetAddress.getByName(names[0]).getHostAddress());
    }
}
"""


@pytest.fixture
def web(internet):
    host = internet.host()
    host.http()
    return host


@pytest.fixture(autouse=True)
def cases(user):
    user.write("cases.py", Path(datagram_cases.__file__).read_text())


def logged(user):
    """The kind, host and outcome of each event on the network."""
    events = map(json.loads, user.hutch("logs", "--json", ".").stdout.splitlines())
    return {(event["kind"], event["host"], event["outcome"]) for event in events if "host" in event}


def assert_untouched(bait):
    with socket.socket(bait.family, socket.SOCK_DGRAM) as ours:
        ours.sendto(b"outside", bait.getsockname())
    assert bait.recv(100) == b"outside"


@pytest.mark.parametrize("prefix", ["udp_", "unix_"])
def test_the_sandboxs_own_datagrams(each_launch, prefix):
    assert each_launch.ok(f"python3 cases.py {prefix}").split() == [
        name for name in vars(datagram_cases) if name.startswith(prefix)]


@pytest.mark.privileged
def test_any_name_server_is_the_gate(degraded, internet, web):
    etc = degraded.private_etc()
    bait = web.udp(53)
    session = degraded.session("--allow", web.name)
    for server in "127.0.0.53", web.address, "2001:db8::2", None:
        (etc / "resolv.conf").write_text(f"nameserver {server}\n")
        if not server:
            (etc / "resolv.conf").unlink()
        for lookup in "getent ahosts", "getent ahostsv4", "busybox nslookup -type=a":
            assert STAND_IN in session.output(f"{lookup} {web.name}")[1].split(), (server, lookup)
    assert_untouched(bait)
    assert internet.queries() == []


@BARE
def test_answers_seem_to_come_from_the_server(degraded, web):
    assert degraded.client(f"""
        sock = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        for server in "::ffff:{web.address}", "2001:db8::2":
            for packet in b"", b"no query", question("{web.name}"):
                sock.sendto(packet, (server, 53))
            answer, sender = sock.recvfrom(512)
            print(socket.inet_ntoa(answer[-4:]), sender[:2] == (server, 53))
        """, "--allow", web.name) == [f"{STAND_IN} True"] * 2


@pytest.mark.privileged
@BARE
@pytest.mark.parametrize("ndots", [1, 5])
def test_search_domains_change_no_name(degraded, internet, web, ndots):
    short, _, domain = web.name.partition(".")
    other = internet.host(f"www.{internet.owner}.example")
    other.http()
    settings = degraded.private_etc() / "resolv.conf"
    settings.write_text(settings.read_text().replace(
        "search .", f"search {domain} second.test\noptions ndots:{ndots}"))
    assert degraded.client(f"""
        print(*map(get, ["{other.name}", "{web.name}", "no.example", "no.{domain}"]))
        for name, family in ("{other.name}", socket.AF_INET6), ("no.invalid", 0):
            try:
                socket.getaddrinfo(name, 80, family)
            except socket.gaierror:
                print("none")
        """, "--allow", other.name, "--allow", web.name) == [
            "200 200 refused refused", "none", "none"]
    assert {host for _, host, _ in logged(degraded)} == {
        other.name, web.name, "no.example", f"no.{domain}"}
    assert degraded.client(f"print(get('{short}'))", "--allow", short) == ["200"]


@pytest.mark.privileged
def test_names_in_the_hosts_file(degraded, internet, web):
    other = internet.host()
    other.http()
    etc = degraded.private_etc()
    (etc / "hosts").write_text(
        f"127.0.0.1 localhost\n{web.address} alias.test Listed.test # a\n{other.address} no.test\n")
    (etc / "nsswitch.conf").write_text(
        "hosts: files mdns4_minimal [NOTFOUND=return] resolve [!UNAVAIL=return] dns\n")
    code = f"print(*(get(name) == '200' for name in ['listed.test', 'no.test', '{other.name}']))"
    assert degraded.client(code, "--allow", "listed.test") == ["True False False"]
    assert {("connect", "listed.test", "allowed"), ("connect", "no.test", "denied")} <= logged(
        degraded)
    assert degraded.client(code, "--allow", other.name) == ["False False True"]
    assert ("connect", "no.test", "denied") in logged(degraded)


def test_no_datagram_leaves(degraded, internet, web):
    far, six = web.udp(443), internet.host(kind="v6").udp(443)
    near = internet.keep(socket.socket(socket.AF_INET6, socket.SOCK_DGRAM))
    near.bind(("::", 0))
    port = near.getsockname()[1]
    assert degraded.client(f"""
        from cases import error_of, made
        for family, *name in [(socket.AF_INET, "{web.name}", 443),
                              (socket.AF_INET6, *{six.getsockname()[:2]})]:
            print(error_of(made(family).sendto, b"x", tuple(name)),
                  error_of(made(family).sendmsg, [b"x"], [], 0, tuple(name)))
        print(send_datagram("{web.address}", 443, b"x"))
        for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            made(family).sendto(b"x", (host, {port}))
            sock = datagrams(host, {port})
            sock.send(b"x")
            sock.setblocking(True)
            print(error_of(sock.recvfrom, 9))
        own = made(name=("", {port}))
        made().sendto(b"own", ("127.0.0.1", {port}))
        print(own.recv(9).decode(), get("{web.name}"))
        """, "--allow", web.name, "--allow", web.address) == [
            "EPERM EPERM", "EPERM EPERM", "ECONNRESET", "ECONNREFUSED", "ECONNREFUSED", "own 200"]
    assert {host for kind, host, _ in logged(degraded) if kind == "datagram"} == {
        web.name, web.address, six.getsockname()[0]}
    for bait in far, six, near:
        assert_untouched(bait)


def test_no_unix_socket_of_the_host_is_reached(degraded, internet):
    names = [str(degraded.repo / "log"), f"\0{internet.owner}"]
    baits = [internet.keep(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)) for _ in names]
    for bait, name in zip(baits, names):
        bait.bind(name)
    Path(names[0]).chmod(0o777)
    assert degraded.client(f"""
        from cases import error_of, made
        half, other = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        own = made(socket.AF_UNIX, "own")
        for name in *{names}, "own":
            print(*(error_of(*call) for sock in (made(socket.AF_UNIX), half)
                    for call in [(sock.sendto, b"x", name), (sock.connect, name)]))
        """) == ["ECONNREFUSED ECONNREFUSED EISCONN ENOTSUP"] * 2 + ["None None EISCONN ENOTSUP"]
    for bait in baits:
        assert_untouched(bait)


@BARE
def test_what_a_closed_unix_socket_wrote_waits_for_room(degraded):
    """Binding its name again makes the supervisor notice the close."""
    assert degraded.client("""
        from cases import error_of, made
        server, client = made(socket.AF_UNIX, "slow"), made(socket.AF_UNIX, b"\\0client")
        client.connect("slow")
        print(error_of(socket.send_fds, client, [b"descriptor"], [0]))
        while not error_of(client.sendto, b"filler", socket.MSG_DONTWAIT, "slow"):
            pass
        client.send(b"last")
        client.close()
        made(socket.AF_UNIX, b"\\0client")
        while (message := server.recvfrom(9))[0] == b"filler":
            pass
        print(message == (b"last", b"\\0client"))
        """) == ["ENOTSUP", "True"]


@BARE
def test_datagram_sockets_are_limited_and_given_back(degraded):
    code = degraded.client_code("""
        from cases import error_of, made
        held = []
        while not (error := error_of(lambda: held.append(made()))):
            pass
        print(error, len(held))
        held.clear()
        for _ in range(600):
            made().close()
        """)
    result = degraded.call(
        ["prlimit", "--nofile=512", *degraded.command("run", "python3", "-c", code)])
    assert (result.returncode, result.stdout) == (0, "ENFILE 128\n"), result.stderr


@BARE
def test_datagrams_pass_in_a_storm_of_signals(degraded):
    wrong, = degraded.client("""
        import signal
        from cases import bound, error_of
        sock, name = bound()
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
        wrong = 0
        for number in range(2000):
            sock.sendto(b"%d" % number, name)
            got = []
            while not error_of(lambda: got.append(sock.recvfrom(9, socket.MSG_DONTWAIT)[0])):
                pass
            wrong += got != [b"%d" % number]
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(wrong)
        """)
    # The kernel may drop an answer that a signal overtakes, and does not tell the supervisor.
    assert int(wrong) < 100


@BARE
def test_a_timeout_passes_though_signals_restart_the_call(degraded):
    error, = degraded.client("""
        import ctypes, errno, signal, struct
        from cases import bound, libc
        sock, _ = bound()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 200000))
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        room, length = ctypes.create_string_buffer(16), ctypes.c_int(16)
        libc.recvfrom(sock.fileno(), room, 16, 0, room, ctypes.byref(length))
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(errno.errorcode[ctypes.get_errno()])
        """)
    assert error == "EAGAIN"


@BARE
def test_node(degraded, web):
    result = degraded.hutch("run", "--allow", web.name, "node", "-e", NODE, web.name)
    assert result.stdout.split() == ["echo", STAND_IN, STAND_IN], result.stderr


@BARE
@pytest.mark.slow
@pytest.mark.parametrize("command, source", [("go run echo.go", GO), ("java Echo.java", JAVA)],
                         ids=["go", "java"])
def test_compiled_languages(degraded, web, command, source):
    degraded.write(command.split()[-1], source)
    assert degraded.ok(f"{command} {web.name}", "--allow", web.name).split() == ["echo", STAND_IN]
