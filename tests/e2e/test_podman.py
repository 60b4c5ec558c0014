"""What is particular to the Podman driver, on the real rootless Podman."""
import contextlib
import json
import os
from pathlib import Path

import pytest

from conftest import UIDS
from harness import processes_with, wait_until
from images import Dir, File, Image, Symlink
from podman_driver import PodmanDriver
from registry import Registry
from test_guest import refusal
from test_podman_refusals import fake_podman
from turnstile import Turnstile

pytestmark = pytest.mark.slow

NIX = Image({"etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/sandbox:/bin/sh\n",
             "etc/group": "root:x:0:\nagent:x:1000:\n", "nix": Dir(0o755, 1000, 1000)},
            user="agent")


@pytest.fixture
def podman():
    return PodmanDriver()


@pytest.fixture
def bob(make_user):
    """His uid is not the agent's."""
    return make_user(UIDS["bob"])


def test_the_command_has_the_agents_uid(bob, podman):
    assert bob.ok("id -u; id -G", *podman.flags(bob, NIX)).split() == ["1000", "1000"]


def test_the_agent_owns_nix(bob, podman):
    assert bob.ok("touch /nix/new; stat -c %u:%g /nix", *podman.flags(bob, NIX)) == "1000:1000\n"


def test_a_write_to_a_mount_is_the_callers(bob, podman):
    bob.write("out/private", "mine", 0o600)
    flags = [*podman.flags(bob, NIX), "--mount", "out:/out"]
    assert bob.ok("touch /out/new; cat /out/private", *flags) == "mine"
    made = (bob.repo / "out/new").stat()
    assert (made.st_uid, made.st_gid) == (bob.uid, bob.uid)


def test_the_config_tree_is_readable(bob, podman):
    tree = bob.write(bob.home / "tree/sub/file", "text", 0o600).parents[1]
    box = bob.create("dev", *podman.flags(bob, NIX), "--agent-config", tree, umask=0o077)
    assert box.ok("cat /run/hutch/config/current/sub/file") == "text"


def test_the_agents_socket_is_its_own_and_connects(bob, podman):
    box = bob.create("dev", *podman.flags(bob, NIX))
    assert box.ok("stat -c %u:%g /run/hutch/agent.sock") == "1000:1000\n"
    assert json.loads(box.ok("hutch policy --json"))["name"] == "dev"


def test_a_named_volume_holds_the_root_and_keeps_the_images_owners(bob, podman):
    files = {"app": Dir(), "app/roots": File("a"), "app/others": File("b", uid=7, gid=8)}
    box = bob.create("dev", *podman.flags(bob, Image(files, workdir="/app")))
    [volume] = json.loads(podman.cli(bob, "volume", "inspect", "--all").stdout)
    [container] = json.loads(podman.cli(bob, "inspect", "--latest").stdout)
    assert [(mount["Name"], mount["Destination"]) for mount in container["Mounts"]
            if mount["Type"] == "volume"] == [(volume["Name"], "/app")]
    assert not volume.get("Anonymous")

    box.ok("echo c >new")
    box.do("stop")
    assert sorted(os.listdir(volume["Mountpoint"])) == ["new", "others", "roots"]
    box.do("start")
    assert box.ok("cat roots others new; stat -c %u:%g . roots others").split() == [
        "abc", "1000:1000", "0:0", "7:8"]
    box.do("rm")
    assert not os.path.exists(volume["Mountpoint"])


def test_podman_follows_no_linked_root_for_us(bob, podman):
    image = Image({"real": Dir(), "app": Symlink("/real")}, workdir="/app")
    result = bob.hutch("create", "dev", *podman.flags(bob, image))
    assert result.returncode == 1 and "/app is a symbolic link" in result.stderr
    assert podman.cli(bob, "volume", "ls", "-q").stdout == ""


def test_neither_settings_nor_the_image_change_the_container(user, podman):
    image = Image({"data/file": "x", "tmp/old": "x"}, Entrypoint=["/bin/false"], Cmd=["false"],
                  Volumes={"/data": {}}, StopSignal="NONESUCH",
                  Labels={"io.containers.capabilities": "CHOWN"})
    flags = podman.flags(user, image)
    with open(user.home / ".config/containers/containers.conf", "a") as settings:
        settings.write('[containers]\nnetns = "host"\npidns = "host"\nipcns = "host"\n'
                       'utsns = "host"\nuserns = "auto"\ninit = true\nenv_host = true\n'
                       'umask = "0777"\ndefault_capabilities = ["SYS_ADMIN"]\n')
    box = user.create("dev", *flags, env={"http_proxy": "http://proxy.test:3128"})
    assert box.ok("cat /proc/1/comm; ls /sys/class/net /tmp | grep -x -e lo -e old -e 'eth.*';"
                  "env | grep -i -e proxy -e /run/podman || true;"
                  "cp /bin/busybox /tmp/true; /tmp/true").split() == ["hutch-init", "lo"]
    for kind in "pid", "ipc", "uts", "net":
        path = f"/proc/self/ns/{kind}"
        assert box.ok(f"readlink {path}") != user.host(f"readlink {path}")
    assert len(podman.cli(user, "volume", "ls", "-q").stdout.split()) == 1


def test_the_secrets_of_mounts_conf_stay_outside(user, podman):
    flags = podman.flags(user, Image())
    secrets = user.write(user.home / "subscription/key", "made-up key", 0o644).parent
    user.write(user.home / ".config/containers/mounts.conf", f"{secrets}:/run/secrets\n")
    look = "cat /run/secrets/key || true"
    plain = podman.cli(user, "run", "--rm", "--network=none", flags[-1], "sh", "-c", look)
    assert plain.stdout == "made-up key", plain.stderr
    assert user.ok(look, *flags) == ""
    assert user.ok(look, *flags, "--mount", f"{secrets}:/run/secrets:ro") == "made-up key"


def test_odd_paths_are_mounted_or_refused_by_name(user, podman):
    flags = podman.flags(user, Image())
    odd = user.write(user.home / 'a,U=true"b\nc/file', "odd").parent
    assert user.ok("cat /x*/file", *flags, "--mount", f'{odd}:/x,ro="y') == "odd"
    latin = user.mkdir(user.home / os.fsdecode(b"caf\xe9"))
    assert "must be UTF-8" in refusal(user, *flags, "--mount", f"{latin}:/x")


@pytest.mark.parametrize("variable", ["CONTAINER_HOST", "CONTAINER_CONNECTION"])
def test_a_remote_podman_is_refused(user, podman, variable):
    flags = podman.flags(user, Image())
    assert variable in refusal(user, *flags, env={variable: f"unix://{user.home}/none"})
    user.ok("true", *flags)


def test_a_podman_that_its_settings_make_remote_is_refused(user, podman):
    flags = podman.flags(user, Image())
    address = f"{user.env['XDG_RUNTIME_DIR']}/podman/podman.sock"
    user.mkdir(Path(address).parent)
    user.start(["podman", "system", "service", "--time=0", f"unix://{address}"])
    wait_until(Path(address).exists, "Podman serves")
    with open(user.home / ".config/containers/containers.conf", "a") as settings:
        settings.write("remote = true\n")
    assert "is a remote client" in refusal(user, *flags)


def test_a_podman_that_a_sandbox_can_write_is_passed_over(user, podman):
    flags = podman.flags(user, Image())
    fake_podman(user, "3.4.4", place=user.repo / "bin")
    user.ok("true", *flags)
    assert not (user.home / "calls").exists()
    fake_podman(user, "3.4.4")
    assert "3.4.4" in refusal(user, *flags)


def test_a_launch_asks_podman_three_things_at_most(user, podman):
    flags = podman.flags(user, Image())
    user.ok("true", *flags)
    turnstile = Turnstile(user, podman)
    user.create("dev", *flags)
    verbs = [call.removeprefix("--syslog=false").split()[0] for call in turnstile.calls()]
    assert verbs == ["version", "image", "run"]


def test_a_missing_image_is_pulled_or_podman_says_why_not(user, podman, tmp_path):
    podman.prepare(user)
    with contextlib.closing(Registry(tmp_path)) as registry:
        user.write(user.home / ".config/containers/registries.conf",
                   f'[[registry]]\nlocation = "{registry.name}"\ninsecure = true\n')
        flags = ["--driver", "podman", "--image", registry.push(Image({"note": "x"}), "app:1")]
        result = user.sh("cat /note", *flags)
        assert result.stdout == "x" and "Copying blob" in result.stderr
        flags[-1] = f"{registry.name}/app:2"
        for quiet in [], ["--quiet"]:
            assert "manifest unknown" in refusal(user, *flags, *quiet)


def test_podmans_lasting_processes_get_no_secret_or_descriptor(user, podman):
    flags = podman.flags(user, Image())
    pause_file = Path(user.env["XDG_RUNTIME_DIR"], "libpod/tmp/pause.pid")
    assert podman.cli(user, "system", "migrate").returncode == 0 and not pause_file.exists()
    with open(user.key) as key:
        user.create("dev", *flags, "--secret", "TOKEN@api.test", env={"TOKEN": "made-up-token"},
                    pass_fds=[key.fileno()])
    [conmon] = processes_with(podman.cli(user, "ps", "--format={{.Names}}").stdout.strip())
    for pid in conmon, int(pause_file.read_text()):
        process = Path(f"/proc/{pid}")
        assert b"made-up-token" not in (process / "environ").read_bytes()
        assert str(user.key) not in map(os.readlink, (process / "fd").iterdir())
        assert not os.readlink(process / "cwd").startswith(str(user.repo))
    assert "made-up-token" not in podman.cli(user, "inspect", "--latest").stdout
