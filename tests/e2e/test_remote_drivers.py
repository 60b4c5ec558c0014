"""What a pod and a virtual machine have in common: the same policy and the same commands."""
import contextlib
import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from boxes import TOKEN, nothing_is_left, refusal, restart
from harness import User, wait_until
from images import Dir, File, Image, Symlink
from internet import Internet
from kubernetes_driver import KubernetesDriver
from remote import Remote
from test_editors import CODE_URI, called, install
from test_forward import forward
from test_guest import policy
from test_guest_network import CURL, REFUSED_OR_CUT, layer_with
from test_kubernetes_absence import below_keeper, memory_of
from test_ports import round_trip
from vm_driver import VmDriver

pytestmark = pytest.mark.slow

WORKDIR = "/srv/app"


def image():
    """Its WorkingDir is one that its user could write, and that the other drivers would take."""
    return Image(layer_with(CURL), layer_with("/usr/bin/ssh-add"), layer_with("/usr/bin/ssh"),
                 {"srv": Dir(), WORKDIR[1:]: Dir(0o777), "srv/readme": File("public\n"),
                  "etc/passwd": "dev:x:1000:1000::/home/dev:/bin/sh\n"},
                 user="dev", workdir=WORKDIR, env={"FROM_IMAGE": "yes", "PATH": "/usr/bin:/bin"})


@pytest.fixture(scope="module", params=["kubernetes", "vm"])
def far(request):
    """Each driver whose sandboxes share no kernel with the caller."""
    if request.param == "vm":
        return VmDriver()
    return KubernetesDriver(request.getfixturevalue("cluster"))


@pytest.fixture(scope="module")
def internet():
    with contextlib.closing(Internet()) as share:
        yield share


@pytest.fixture(scope="module")
def box(far, internet):
    """One sandbox for all, with a secret for `api`, a host that is `picky`, and more."""
    top = tempfile.mkdtemp(dir="/home")
    os.chmod(top, 0o755)
    with contextlib.closing(User(4242, f"{top}/me")) as user:
        api, shared = internet.host(), internet.loopback()
        user.env.update(TOKEN=TOKEN, SSL_CERT_FILE=internet.ca_file, PRIVATE="stays here",
                        SSH_AUTH_SOCK=user.home / "agent")
        user.start(["ssh-agent", "-D", "-a", user.home / "agent"], stdout=subprocess.DEVNULL)
        wait_until((user.home / "agent").exists, "the agent listens")
        user.write("config/rules.md", "first\n")
        user.write(user.home / ".ssh/known_hosts", "known\n")
        picky = internet.host()
        picky.http()
        only_curl = policy(user, network_policies={"one": {
            "endpoints": [{"host": picky.name, "port": 80}], "binaries": [{"path": CURL}]}})
        flags = far.flags(user, image())
        made = user.create("My_box.1", *flags, "--secret", f"TOKEN@{api.name}", "--ssh-agent",
                           "--host-port", f"{shared.port}:4000", "--publish", "0:3001",
                           "--agent-config", "config", "--env", "GIVEN=1", *only_curl,
                           "--hide", "app/**/.env", "--hide", "app/keys")
        made.picky = picky
        made.flags, made.api, made.requests = flags, api, api.https().requests
        yield made
    shutil.rmtree(top)


def test_the_root_is_sandbox_whatever_the_images_workdir(box):
    user = box.user
    assert box.ok(f'pwd; echo "$HOME"; ls -d {WORKDIR}') == f"/sandbox\n/sandbox\n{WORKDIR}\n"
    assert Remote(box).ok("pwd") == "/sandbox\n"
    box.do("upload", user.write("where", "here\n"))
    assert box.ok(f"cat /sandbox/where; ls -A {WORKDIR}") == "here\n"
    install(user, "code")
    box.do("edit")
    assert called(user) == ["code", "--folder-uri",
                            CODE_URI.replace("box", box.name) + "/sandbox"]


def test_a_command_has_the_images_user_and_variables_and_none_of_the_callers(box):
    assert box.ok('echo $(id -u) $USER $FROM_IMAGE $GIVEN ${PRIVATE-unset} $HUTCH_SANDBOX') == (
        f"1000 dev yes 1 unset {box.name}\n")
    assert box.ok("pwd; echo $ONE", "-w", "/tmp", "-e", "ONE=1") == "/tmp\n1\n"


def test_streams_and_statuses(box):
    result = box.exec("sh", "-c", "cat; echo apart >&2; exit 7", input="fed\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "fed\n", "apart\n")
    assert box.exec("nonesuch").returncode == 127
    assert box.exec("sh", "-c", "kill -9 $$").returncode == 137
    assert box.exec("--timeout", "100ms", "sleep", "999").returncode == 124


def test_a_shell_has_a_terminal(box):
    terminal = box.user.terminal("shell", box.name, rows=31, columns=97)
    terminal.expect("$ ")
    terminal.send("stty size; sh -c 'echo sleeping$?; exec sleep 999'\n")
    terminal.expect("31 97")
    terminal.expect("sleeping0")
    terminal.send("\x03")
    terminal.expect("$ ")
    terminal.send("exit 3\n")
    assert terminal.wait() == 3


def test_files_go_both_ways(box):
    user, content = box.user, random.Random(1).randbytes(1 << 20)
    user.write("tree/deep/blob", content, 0o755)
    box.do("upload", "tree")
    box.do("download", "tree", user.home / "back")
    assert (user.home / "back/deep/blob").read_bytes() == content
    remote = Remote(box)
    remote.tool("scp", f"{remote.host}:tree/deep/blob", user.home / "copied")
    assert (user.home / "copied").read_bytes() == content
    assert "leads out" in refusal(user, "download", box.name, "/srv/readme")


def test_what_is_hidden_stays_out_of_an_upload(box):
    """These files are younger than the sandbox."""
    user = box.user
    for name in ".env", "deep/.env", "deep/keys", "keys/one", ".envy":
        user.write(f"app/{name}", "text\n")
    for number, (local, cwd, flags) in enumerate([
            ("app/.", user.repo, []), (".", user.repo / "app", ["--all"]),
            (f"{user.repo}/app/deep/../", user.home, [])]):
        result = box.do("upload", "--json", *flags, local, f"app{number}", cwd=cwd)
        assert json.loads(result.stdout)["left_out"] == 3
        assert "deep/.env: the sandbox's --hide covers it" in result.stderr
        assert box.ok(f"cd app{number}; find . | sort") == ".\n./.envy\n./deep\n./deep/keys\n"
    for local in "app/.env", "app/keys/", "app/keys/one":
        assert "hidden from that sandbox by --hide" in refusal(user, "upload", box.name, local)

    other = user.write(user.home / "other/app/.env", "not meant\n")
    assert "lies outside" in box.do("upload", other, "/tmp").stderr
    assert box.ok("cat /tmp/.env") == "not meant\n"


def test_ports_lead_in_and_out(box):
    box.ok("mkdir /tmp/site; echo served >/tmp/site/page; cd /tmp/site; httpd -p 3000; "
           "httpd -p 3001")
    process, port = forward(box.user, box.name)
    for each in port, box.inspect()["publish"][0]["host_port"]:
        assert round_trip(each, b"GET /page HTTP/1.0\r\n\r\n").endswith(b"served\n")
    process.terminate()
    assert box.ok("curl -sS 127.0.0.1:4000") == "hello"


def test_a_host_is_reached_only_while_it_is_allowed(box, internet):
    host = internet.host()
    server = host.http()
    blocked = box.exec("curl", "-sS", host.name)
    assert blocked.returncode in REFUSED_OR_CUT and host.name in blocked.stderr
    assert box.exec("curl", "-sS", host.address).returncode in REFUSED_OR_CUT
    assert host.name in box.do("logs").stdout and host.name in box.ok("hutch why")
    assert not server.connections
    box.do("allow", host.name)
    assert box.ok(f"curl -sS {host.name}") == "hello"
    box.do("revoke", host.name)
    assert box.exec("curl", "-sS", host.name).returncode in REFUSED_OR_CUT


def test_a_secret_is_used_and_never_goes_there(box):
    seen = box.ok(f'curl -sS -H "Authorization: Bearer $TOKEN" https://{box.api.name}; env; '
                  "cat /run/hutch/*.pem /run/hutch/gitconfig")
    assert seen.startswith("hello") and TOKEN not in seen
    assert box.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert TOKEN.encode() not in b"".join(
        path.read_bytes() for path in box.user.state.glob("sandboxes/*/*")
        if path.is_file() and path.stat().st_size < 1 << 24)


def test_what_parses_the_stream_is_confined_and_has_no_secret(box):
    """tests/unit/test_ferry.c has what the filter refuses."""
    def filters(pid):
        return int(Path(f"/proc/{pid}/status").read_text().split("Seccomp_filters:")[1].split()[0])

    dialler, ferry = below_keeper(box, "hutch-dialler"), below_keeper(box, "hutch-ferry")
    assert filters(ferry) == filters(dialler) + 1
    assert not Path(f"/proc/{ferry}/environ").read_bytes()
    for private in TOKEN.encode(), b"stays here":
        assert private in memory_of(dialler) and private not in memory_of(ferry)


def test_the_ssh_agent_and_known_hosts_are_shared(box):
    key = box.user.host("ssh-keygen -qt ed25519 -N '' -f ~/key; ssh-add -q ~/key; ssh-add -L")
    assert box.ok("ssh-add -L") == key
    assert "/run/hutch/bin/../known_hosts" in box.ok("ssh -G somewhere")
    assert box.ok("cat /run/hutch/known_hosts") == "known\n"


def test_a_rule_may_name_a_program(box):
    assert box.ok(f"curl -sS {box.picky.name}") == "hello"
    assert box.exec("wget", "-qO-", f"http://{box.picky.name}").returncode == 1


def test_hutchs_own_files_can_be_read_and_not_changed(box):
    rules = "/run/hutch/config/current/rules.md"
    assert box.ok(f"cat {rules}") == "first\n"
    for script in (f"echo >{rules}", "touch /run/hutch/new", "rm /run/hutch/agent.sock",
                   "mv /run/hutch/bin /run/hutch/old"):
        assert "Permission denied" in box.exec("sh", "-c", script).stderr, script
    box.ok('touch /tmp/new /dev/shm/new "$XDG_RUNTIME_DIR/new" ~/new; cat /srv/readme')
    box.user.write("config/rules.md", "second\n")
    box.do("agent-config", "config")
    assert box.ok(f"cat {rules}") == "second\n"


def test_a_command_can_signal_its_like_and_not_hutch(box):
    box.ok("sleep 777 >/dev/null 2>&1 & echo $! >/tmp/pid")
    box.ok("kill $(cat /tmp/pid)")
    names = "hutch-anchor|hutch-init"
    pids = box.ok(f"grep -lE '^({names})$' /proc/[0-9]*/comm | cut -d/ -f3").split()
    assert len(pids) >= 2
    for pid in pids:
        assert "not permitted" in box.exec("kill", "-0", pid).stderr


def test_it_is_listed_and_inspected(box, far):
    listed, facts = box.user.sandboxes()[box.name], box.inspect()
    assert (listed["state"], listed["driver"]) == ("running", far.name)
    assert (facts["fs_isolation"], facts["gaps"]) == ("degraded", [])


def test_a_dry_run_shows_the_rules_and_the_place(box, far):
    result = box.user.hutch("run", *box.flags, "--dry-run", "--json", "true")
    plan = json.loads(result.stdout)
    assert plan["workdir"] == "/sandbox" and plan[far.name]
    assert {"path": "/run/hutch", "access": "read", "source": None} in plan["paths"]


@pytest.mark.parametrize("option", [
    ["--here"], ["--mount", ".:/mnt"], ["--read", "/usr"], ["--write", "."], ["--review"],
    ["--checkpoint"], ["--isolate-user"], ["--isolation", "full"]], ids=lambda option: option[0])
def test_what_needs_this_machine_is_refused_by_name(box, option):
    assert option[0] in refusal(box.user, "create", "other", *box.flags, *option)
    assert list(box.user.sandboxes()) == [box.name]


def test_a_run_is_narrowed_by_its_policy_and_leaves_nothing(box):
    narrow = policy(box.user, filesystem_policy={"include_workdir": True, "read_write": ["/run"]})
    script = """pwd; cat; umask; touch new; cat /srv/readme; touch /run/hutch/new; exit 9"""
    result = box.user.hutch("run", *box.flags, *narrow, "sh", "-c", script, input="fed\n",
                            umask=0o027)
    assert (result.returncode, result.stdout) == (9, "/sandbox\nfed\n0027\n"), result.stderr
    assert result.stderr.count("Permission denied") == 2
    assert not list(box.user.state.glob("runs/run-*"))


def test_stop_keeps_the_files_and_rm_does_not(box, far):
    """It is the last to use the sandbox."""
    box.ok("echo kept >note; (trap 'echo warned >>note; exit' TERM; touch /tmp/set; "
           "while :; do sleep 1; done) >/dev/null 2>&1 &")
    wait_until(lambda: box.exec("test", "-e", "/tmp/set").returncode == 0, "the trap is set")
    restart(box)
    assert box.ok("cat note; test ! -e /tmp/set") == "kept\nwarned\n"
    box.do("rm")
    assert nothing_is_left(box.user)
    assert far.name == "vm" or not far.leftovers()


def test_on_kubernetes_no_link_leads_hutchs_files_to_a_writable_place(user, kubernetes):
    """A virtual machine moves such a link aside."""
    linked = Image({"var": Dir(), "var/run": Dir(), "run": Symlink("var/run")})
    assert "symbolic link" in refusal(user, "create", "box", *kubernetes.flags(user, linked))
    assert nothing_is_left(user) and not kubernetes.leftovers()
