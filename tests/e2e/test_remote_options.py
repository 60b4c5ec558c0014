"""The options of the remote drivers, as far as they are judged before any of those is asked."""
import json

import pytest

from boxes import nothing_is_left, refusal


@pytest.mark.parametrize("option, value, driver", [
    ("--context", "work", "kubernetes"), ("--namespace", "agents", "kubernetes"),
    ("--storage-class", "fast.ssd", "kubernetes"), ("--vm-kernel", "/boot/vmlinuz", "vm")],
    ids=["context", "namespace", "storage-class", "vm-kernel"])
def test_a_flag_needs_its_driver_and_a_key_waits_for_it(user, option, value, driver):
    assert f"{option} is for --driver {driver}" in refusal(user, "create", "box", option, value)
    standing = user.write(user.home / "policy.yaml", json.dumps({option[2:]: value}))
    user.ok("true", "--policy", standing)


@pytest.mark.parametrize("flags, words", [
    (["--disk", "1G"], "--disk sizes"),
    (["--driver", "vm"], "name one with --image"),
    (["--driver", "kubernetes", "--image", "a", "--pids", "9"], "--pids: a pod cannot"),
    (["--namespace", "Agents"], "small letters"),
    (["--namespace", "a" * 64], "up to 63"),
    (["--storage-class", "fast."], "small letters"),
    (["--context", "two\nlines"], "names no context")], ids=range(7))
def test_what_cannot_work_is_refused(user, flags, words):
    assert words in refusal(user, "run", *flags, "true", status=125)
    assert nothing_is_left(user)


def test_a_refused_mount_is_named_with_the_place_that_asked_for_it(user):
    standing = user.write(user.home / "policy.yaml", "driver: vm\nimage: a\nread: [/usr]\n")
    said = refusal(user, "create", "box", "--policy", standing)
    assert f"{standing}:3:8: a virtual machine cannot mount this machine's /usr" in said


def test_doctor_finds_the_client_of_a_cluster_and_does_not_run_it(user):
    def doctor(**env):
        return json.loads(user.hutch("doctor", "--json", env=env).stdout)["kubernetes"]

    user.env["PATH"] = f"{user.home}/tools:/opt/hutch/bin"
    assert "kubectl is not on PATH" in doctor()["fix"]
    program = user.write(user.home / "tools/oc", f"#!/bin/sh\n: >{user.home}/ran\n", 0o755)
    assert "no kubeconfig" in doctor()["fix"]
    config = user.write(user.home / ".kube/config", "{}\n")
    assert doctor() == {"available": True, "kubectl": str(program), "kubeconfig": str(config),
                        "fix": None}
    assert f"{program} with {config}; no cluster was asked" in user.hutch("doctor").stdout
    assert not (user.home / "ran").exists()


@pytest.mark.parametrize("args, words", [
    (["ls", "--driver", "vm"], "only kubernetes"), (["rm", "box", "--namespace", "A"], "letters"),
    (["start", "box", "--context", "work"], "unknown option")], ids=["ls", "rm", "start"])
def test_only_a_cluster_is_asked_for_its_sandboxes(user, args, words):
    assert words in refusal(user, *args, status=2)
