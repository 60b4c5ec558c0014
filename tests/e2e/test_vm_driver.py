"""--driver vm: the machine, its disks and its ends. Here it runs by software emulation."""
import hashlib
import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from boxes import nothing_is_left, refusal
from harness import Box, User, wait_until
from images import Dir, File, Hardlink, Image, Symlink
from vm import QEMU, find_kernel
from vm_driver import VmDriver

pytestmark = pytest.mark.slow

UID = 4242
NOISE = hashlib.shake_128().digest(300_001)
MANY = [f"{number}-{'n' * (number % 250)}" for number in range(0, 600, 5)] + ["!", "-", "é"]
FIFO = tarfile.TarInfo()
FIFO.type = tarfile.FIFOTYPE
LAYERED = Image(
    {"data": Dir(), "data/noise": NOISE, "data/zeros": bytes(1 << 18) + b"end", "data/empty": "",
     "data/same": Hardlink("data/noise"), "data/link": Symlink("x" * 4000), "data/pipe": FIFO,
     "data/closed": File("closed", 0), "data/gone": "low", "data/changed": "low",
     "opaque/old": "", "was-dir/old": "", "etc/resolv.conf": Symlink("/proc/sys/kernel/hostname"),
     "etc/profile": "PATH=/bin; . /etc/profile.d/*.sh", "etc/profile.d": Dir(),
     "tmp": "a file", **{f"many/{name}": name for name in MANY}},
    {"data/.wh.gone": "", "data/changed": "high", "opaque/.wh..wh..opq": "", "opaque/new": "",
     "was-dir": "a file"},
    user="70000:70001", env={"FROM_IMAGE": "yes"})


def machines(user):
    """The pids of the user's QEMUs that have this home's disks."""
    found = []
    for link in Path("/proc").glob("[0-9]*/fd/6"):
        try:
            if os.readlink(link).startswith(str(user.state)) and (
                    link.parents[1] / "comm").read_text().startswith("qemu"):
                found.append(int(link.parts[2]))
        except OSError:
            pass
    return found


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def wrap_qemu(user, script, prefix="qemu"):
    """Puts a script in QEMU's place. There `$qemu` is the real one."""
    program = user.write(user.home / prefix / "bin" / QEMU,
                         f"#!/bin/sh\nqemu={shutil.which(QEMU)}\n{script}\n", 0o755)
    user.env["PATH"] = f"{program.parent}:{user.env['PATH']}"


def boot_with(user, words):
    """Adds to the kernel's command line."""
    wrap_qemu(user, f"""
        for word; do
            shift
            case $word in console=*) word="$word {words}" ;; esac
            set -- "$@" "$word"
        done
        exec $qemu "$@" """)


def copy_kernel(user, to="kernel"):
    """As in an unpacked package. Gives the kernel and its modules' directory."""
    [modules] = find_kernel().with_name("modules").iterdir()
    tree = user.mkdir(user.home / to)
    user.host(f"mkdir -p boot lib/modules; cp {find_kernel()} boot; cp -r {modules} lib/modules",
              cwd=tree)
    return tree / "boot/vmlinuz", tree / "lib/modules" / modules.name


def doctor(user):
    return json.loads(user.hutch("doctor", "--json").stdout)["vm"]


@pytest.fixture
def flags(user):
    return VmDriver().flags(user, Image())


class TestOneMachine:
    @pytest.fixture(scope="class")
    def box(self):
        with tempfile.TemporaryDirectory(dir="/home") as top:
            os.chmod(top, 0o755)
            user = User(UID, f"{top}/a,b=c")
            try:
                yield user.create("box", *VmDriver().flags(user, LAYERED), "--memory", "300M",
                                  "--disk", "16M", env={"HOSTS_OWN": "x"})
            finally:
                user.close()

    def test_it_has_its_own_kernel_and_the_size_that_was_asked(self, box):
        [release] = os.listdir(find_kernel().with_name("modules"))
        assert box.ok("uname -r") == f"{release}\n"
        assert 200 << 10 < int(box.ok("grep MemTotal /proc/meminfo").split()[1]) <= 300 << 10
        assert 8 << 10 < int(box.ok("df -k /sandbox").split()[-5]) <= 16 << 10

    def test_it_has_no_network_device(self, box):
        assert box.ok("ls /sys/class/net") == "lo\n"
        classes = box.ok("cat /sys/bus/pci/devices/*/class").split()
        assert classes and not [kind for kind in classes if kind.startswith("0x02")]

    def test_egress_goes_through_the_gate(self, box, internet):
        host = internet.host()
        server = host.http()
        get = ["wget", "-qO/dev/null", f"http://{host.name}/"]
        assert box.exec(*get).returncode == 1 and not server.connections
        box.do("allow", host.name)
        assert box.exec(*get).returncode == 0 and len(server.connections) == 1

    def test_the_user_is_the_images_and_has_no_privilege(self, box):
        assert box.ok("id -u; id -G; whoami; echo $FROM_IMAGE $HOSTS_OWN; pwd").split() == [
            "70000", "70001", "sandbox", "yes", "/sandbox"]
        assert set(box.ok("grep ^Cap /proc/self/status | cut -f2").split()) == {"0" * 16}

    def test_a_login_shell_keeps_the_path(self, box):
        path = box.ok("echo $PATH").strip()
        assert box.exec("sh", "-lc", "echo $PATH").stdout == f"{path}:/bin\n"

    def test_the_disks_the_port_and_the_console_are_closed(self, box):
        assert box.ok("""
            for name in null vda vdb vport0p1 console; do
                test -e /dev/$name; if (: </dev/$name) 2>/dev/null; then echo $name; fi
            done""") == "null\n"

    def test_the_layers_are_merged(self, box):
        assert box.ok("ls /data /opaque").split() == (
            "/data: changed closed empty link noise pipe same zeros /opaque: new".split())
        assert box.ok("cat /data/changed /data/empty /was-dir") == "higha file"
        listed = box.ok("cd /many; stat -c '%s %n' -- ./*").splitlines()
        assert sorted(listed) == sorted(f"{len(name.encode())} ./{name}" for name in MANY)

    def test_files_are_as_the_image_has_them(self, box):
        assert box.ok("cd /data; sha256sum noise zeros").split()[::2] == [
            hashlib.sha256(data).hexdigest() for data in [NOISE, bytes(1 << 18) + b"end"]]
        noise, same, closed, pipe = box.ok(
            "cd /data; stat -c '%i %h %A %u:%g %Y' noise same closed pipe").splitlines()
        assert noise == same and noise.endswith(" 2 -rw-r--r-- 70000:70001 1600000000")
        assert " ---------- " in closed and " prw" in pipe
        assert box.ok("readlink /data/link; chmod 400 /data/closed; cat /data/closed") == (
            "x" * 4000 + "\nclosed")

    def test_what_the_image_has_in_hutchs_places_is_moved_and_not_followed(self, box):
        assert box.ok("cat /tmp.hutch-moved; touch /tmp/new") == "a file"
        assert box.ok("readlink /etc/resolv.conf.hutch-moved") == "/proc/sys/kernel/hostname\n"
        assert box.ok("head -1 /etc/resolv.conf") == "nameserver 127.0.0.1\n"
        assert box.ok("hostname").startswith("hutch-box")

    def test_qemu_has_no_privilege_and_none_of_the_callers_environment(self, box):
        [pid] = machines(box.user)
        status = status_of(pid)
        assert (status["Uid"].split(), status["NoNewPrivs"], status["Seccomp"]) == (
            [str(UID)] * 4, "1", "2")
        assert Path(f"/proc/{pid}/environ").read_bytes() == b""

    def test_a_full_disk_outlasts_a_stop(self, box):
        box.ok("echo kept >/bin/note")
        assert "No space left" in box.exec("sh", "-c", "cat /dev/zero >filler").stderr
        box.do("stop")
        assert not machines(box.user)
        box.do("start")
        assert box.ok("rm filler; sync; cp /bin/note .; cat note") == "kept\n"


def cached(user):
    return {path: path.stat().st_ino
            for path in [*user.state.glob("boot/*"), *user.state.glob("images/disks/*")]}


def test_the_disk_outlasts_a_killed_keeper(user, flags):
    result = user.hutch("create", "box", *flags)
    assert result.returncode == 0 and "software emulation" in result.stderr, result.stderr
    box, made = Box(user, "box"), cached(user)
    assert len(made) == 2
    box.ok("echo one >/sandbox/note; echo two >/bin/note; rm /bin/vi; echo lost >/tmp/note")
    [qemu] = machines(user)
    os.kill(int(status_of(status_of(qemu)["PPid"])["PPid"]), signal.SIGKILL)
    wait_until(lambda: not machines(user), "the machine ends with its keeper")
    box.do("start")
    assert box.ok("cat note /bin/note; test ! -e /bin/vi; test ! -e /tmp/note") == "one\ntwo\n"
    assert cached(user) == made

    box.do("rm")
    assert nothing_is_left(user) and not machines(user)
    assert user.hutch("image", "prune").returncode == 0
    assert not list(user.state.glob("images/disks/*"))


def test_a_panic_at_boot_is_reported(user, flags):
    boot_with(user, "rdinit=/missing")
    said = refusal(user, "create", "box", *flags)
    assert "kernel panicked (VFS: Unable to mount root" in said and "Kernel Offset" in said
    assert nothing_is_left(user) and not machines(user)


def test_a_panic_under_a_command_is_reported(user, flags):
    """Its kernel has compressed modules, as most distributions' have."""
    kernel, modules = copy_kernel(user)
    user.host("xz -0 erofs.ko; zstd -q --rm overlay.ko; gzip virtio_blk.ko", cwd=modules)
    boot_with(user, "sysctl.vm.panic_on_oom=2")
    result = user.sh("echo started; exec dd if=/dev/zero of=/dev/null bs=200M count=1", *flags,
                     "--vm-kernel", kernel, "--memory", "256M")
    assert (result.returncode, result.stdout) == (125, "started\n"), result.stderr
    assert "kernel panicked (Out of memory" in result.stderr and "Kernel Offset" in result.stderr
    assert nothing_is_left(user) and not machines(user)


def test_a_hang_is_reported(user, flags):
    """One machine hangs at work and one as it stops, side by side since each takes 30 s."""
    box = user.create("box", *flags)
    [qemu] = machines(user)
    wrap_qemu(user, 'exec $qemu "$@" -no-shutdown')
    user.create("late", *flags)
    stop = user.start(user.command("stop", "late"), stderr=subprocess.PIPE)
    os.kill(qemu, signal.SIGSTOP)
    assert box.exec("true").returncode == 125
    wait_until(lambda: user.sandboxes()["box"]["state"] == "stopped", "it stops", 0.2)
    said = box.do("logs").stdout
    assert "virtual machine hung" in said and "hutch-init has started" in said
    assert "virtual machine hung" in box.exec("true").stderr
    assert "did not power off within 30 seconds" in stop.communicate(timeout=120)[1]
    assert stop.returncode == 0
    assert not machines(user)


def test_an_interrupted_boot_leaves_nothing(user, flags):
    boot_with(user, "rdinit=/missing root=/dev/vda rootwait")
    create = user.start(user.command("create", "box", *flags), stderr=subprocess.PIPE)
    wait_until(lambda: machines(user), "it boots")
    create.send_signal(signal.SIGINT)
    assert create.wait(timeout=60) != 0
    wait_until(lambda: not machines(user) and nothing_is_left(user), "all is cleared", 0.1)


def test_qemus_own_complaint_is_shown(user, flags):
    wrap_qemu(user, 'exec $qemu "$@" -device made-up')
    said = refusal(user, "create", "box", *flags)
    assert "QEMU failed with status 1" in said and "'made-up' is not a valid device" in said
    assert nothing_is_left(user)


def test_qemu_reads_its_own_files_and_not_the_users(user, flags, landlock_abi):
    if not landlock_abi:
        pytest.skip("this kernel has no Landlock")
    own = user.write(user.home / "qemu/share/firmware", "its firmware\n")
    wrap_qemu(user, f"cat {own} {user.key}")
    said = refusal(user, "create", "box", *flags)
    assert "its firmware" in said and "Permission denied" in said and "made-up key" not in said

    own = user.write(user.home / ".local/share/qemu/firmware", "its firmware\n")
    beside = user.write(user.home / ".local/share/keyrings/login", "made-up key\n")
    wrap_qemu(user, f"cat {own} {beside}", ".local")
    said = refusal(user, "create", "box", *flags)
    assert "its firmware" in said and "Permission denied" in said and "made-up key" not in said


def test_a_flooded_console_is_cut_and_escaped(user, flags):
    wrap_qemu(user, r"seq 200000; printf 'last \033[31m\0words'; exit 3")
    said = refusal(user, "create", "box", *flags)
    assert "200000" in said and r"last \x1b[31m words" in said and len(said) < 8000


@pytest.mark.parametrize("damage, words", [
    ("rm boot/vmlinuz", "No such file"),
    ("echo text >boot/vmlinuz", "is not a Linux kernel"),
    ("chmod 0 boot/vmlinuz", "is closed to you"),
    ("rm -r lib", "install or unpack the package"),
    ("rm lib/modules/*/virtio_ring.ko", "lacks the module virtio_ring"),
])
def test_an_unfit_kernel_is_refused(user, flags, damage, words):
    kernel, _ = copy_kernel(user)
    user.host(damage, cwd=kernel.parents[1])
    assert words in refusal(user, "create", "box", *flags, "--vm-kernel", kernel)
    assert nothing_is_left(user)


def test_a_kernel_that_a_sandbox_can_write_is_refused(user, flags):
    kernel, _ = copy_kernel(user, user.repo / "kernel")
    user.ok("true")
    assert "a sandbox" in refusal(user, "create", "box", *flags, "--vm-kernel", kernel)


@pytest.mark.parametrize("option, words", [("--memory=100M", "256"), ("--disk=1M", "16")])
def test_too_small_a_machine_is_refused(user, flags, option, words):
    said = refusal(user, "create", "box", *flags, option)
    assert option.split("=")[0] in said and words in said


def test_a_dry_run_shows_the_machine_and_makes_nothing(user, flags):
    result = user.hutch("create", "box", *flags, "--dry-run", "--json", "--cpus", "0.5")
    machine = json.loads(result.stdout)["vm"]
    assert (machine["kernel"], machine["cpus"]) == (str(find_kernel()), 1)
    assert machine["command"][0] == shutil.which(QEMU)
    assert nothing_is_left(user) and not cached(user)


def test_doctor_says_what_to_install_and_finds_the_kernel_in_boot(user):
    kernel, modules = copy_kernel(user)
    user.private_mounts("mount -t tmpfs tmpfs /boot\n"
                        "test ! -d /lib/modules || mount -t tmpfs tmpfs /lib/modules")
    boot = Path(f"/proc/{user.mounts_pid}/root/boot")
    assert "linux-image-cloud-amd64" in doctor(user)["fix"]

    (boot / "vmlinuz-9-damaged").write_text("text")
    shutil.copy(kernel, boot / "vmlinuz-6")
    (boot / "modules").symlink_to(modules.parent)
    found = doctor(user)
    assert (found["available"], found["kernel"], found["release"], found["kvm"]) == (
        True, "/boot/vmlinuz-6", modules.name, False)
    assert "/dev/kvm" in found["fix"]

    user.write(user.home / ".config/hutch/policy.yaml", f"vm-kernel: {kernel}\n")
    assert doctor(user)["kernel"] == str(kernel)
    user.env["PATH"] = "/opt/hutch/bin"
    assert "install the package qemu-system-x86" in user.hutch("doctor").stdout
