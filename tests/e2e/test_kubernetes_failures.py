"""What the cluster refuses or ends is reported with its reason, and nothing is left behind."""
import contextlib
import re
import subprocess

import pytest

from cluster_api import TOKENS
from harness import PATIENCE_S, processes_with, wait_until
from images import Image
from kubernetes_driver import documented_rules
from registry import Registry

pytestmark = pytest.mark.slow

IMPATIENT = {"HUTCH_KUBERNETES_PATIENCE": 2}


@pytest.fixture
def flags(user, kubernetes):
    return kubernetes.flags(user, Image())


def failure(user, *args, **options):
    result = user.hutch(*args, **options)
    assert result.returncode == 1, result.stderr
    return result.stderr


def kinds_left(kubernetes):
    return sorted(name.split("/")[0] for name in kubernetes.leftovers())


def assert_nothing_left(user, kubernetes):
    assert kubernetes.leftovers() == []
    assert user.sandboxes() == {}
    wait_until(lambda: not processes_with(f"--namespace={kubernetes.namespace}"), "kubectl ends")


def without(cluster, resource, *verbs):
    """The manual's Role less those rights."""
    rules = [{**rule, "verbs": [verb for verb in rule["verbs"]
                                if resource not in rule["resources"] or verb not in verbs]}
             for rule in documented_rules(cluster)]
    assert rules != documented_rules(cluster)
    return [rule for rule in rules if rule["verbs"]]


def test_an_image_that_cannot_be_pulled(user, kubernetes, internet, scratch):
    kubernetes.prepare(user)
    with contextlib.closing(Registry(scratch(), internet.host())) as registry:
        kubernetes.cluster.trust(registry.name, internet.ca_file)
        there = registry.push(Image({"etc/origin": "pulled\n"}), "agents/box:1")
        missing = f"{registry.name}/agents/box:2"

        said = failure(user, "create", "box", "--driver", "kubernetes", "--image", missing)
        assert "ErrImagePull" in said or "ImagePullBackOff" in said
        assert f"{missing}: not found" in said
        assert_nothing_left(user, kubernetes)

        assert user.ok("cat /etc/origin", "--driver", "kubernetes", "--image", there) == "pulled\n"


@pytest.mark.parametrize("wish, reason", [
    (["--memory", "100000G"], "Insufficient memory"),
    (["--storage-class", "absent"], 'storageclass.storage.k8s.io "absent" not found'),
], ids=["memory", "storage-class"])
def test_a_pod_that_cannot_be_scheduled(user, kubernetes, flags, wish, reason):
    said = failure(user, "create", "box", *flags, *wish, env=IMPATIENT)
    assert reason in said and "HUTCH_KUBERNETES_PATIENCE" in said
    assert_nothing_left(user, kubernetes)


@pytest.mark.parametrize("resource, verbs", [
    ("pods", ["create"]), ("pods", ["list"]), ("pods", ["watch"]), ("pods/exec", ["create", "get"]),
    ("networkpolicies", ["create"]), ("persistentvolumeclaims", ["delete"]),
], ids=lambda value: value if isinstance(value, str) else value[0])
def test_a_denied_right(user, kubernetes, flags, resource, verbs):
    kubernetes.grant(without(kubernetes.cluster, resource, *verbs))
    said = failure(user, "create", "box", *flags)
    assert re.search(f'User "developer" cannot ({"|".join(verbs)}) resource "{resource}"', said)
    assert_nothing_left(user, kubernetes)


def test_an_exceeded_quota(user, kubernetes, flags):
    kubernetes.create({"kind": "ResourceQuota", "metadata": {"name": "small"},
                       "spec": {"hard": {"requests.storage": "1Gi"}}})
    kubernetes.cluster.wait_until(lambda: "used" in kubernetes.get("resourcequotas")[0]["status"],
                                  "the quota counts")
    assert "exceeded quota: small" in failure(user, "create", "box", *flags, "--disk", "2G")
    assert_nothing_left(user, kubernetes)


def test_a_login_that_has_expired(user, kubernetes, flags):
    config = user.home / ".kube/config"
    config.write_text(config.read_text().replace(TOKENS["developer"], "made-up-old-token"))
    assert "You must be logged in" in failure(user, "create", "box", *flags)
    assert_nothing_left(user, kubernetes)


def test_a_drained_node_costs_the_processes_but_not_the_files(user, kubernetes, flags):
    box = user.create("box", *flags)
    script = "echo kept >file; echo; sleep 999"
    command = user.start(user.command("exec", "box", "sh", "-c", script), stdin=subprocess.DEVNULL,
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert command.stdout.readline() == "\n"

    with kubernetes.cluster.cordoned():
        kubernetes.evict(kubernetes.get("pods")[0]["metadata"]["name"])
        said = command.communicate(timeout=PATIENCE_S)[1]
        assert command.returncode == 125 and "EvictionByEvictionAPI" in said, said
        wait_until(lambda: user.sandboxes()["box"]["state"] == "stopped", "it is stopped")
        assert "EvictionByEvictionAPI" in box.do("logs").stdout
        assert "EvictionByEvictionAPI" in box.exec("true").stderr
        assert kinds_left(kubernetes) == ["persistentvolumeclaims"]

        assert "were unschedulable" in failure(user, "start", "box", env=IMPATIENT)
        assert box.exec("true").stderr.endswith("starts it\n")
        assert kinds_left(kubernetes) == ["persistentvolumeclaims"]

    box.do("start")
    assert box.ok("cat file") == "kept\n"

    kubernetes.grant(without(kubernetes.cluster, "persistentvolumeclaims", "delete"))
    assert 'cannot delete resource "persistentvolumeclaims"' in failure(user, "rm", "box")
    assert "box" in user.sandboxes()
    kubernetes.grant(documented_rules(kubernetes.cluster))
    box.do("rm")
    assert_nothing_left(user, kubernetes)


def test_the_node_evicts_a_run_that_overfills_its_disk(user, kubernetes, flags):
    result = user.sh("head -c 4000000 /dev/zero >big; echo full; sleep 999", *flags, "--disk", "1M")
    assert (result.returncode, result.stdout) == (125, "full\n"), result.stderr
    assert "Evicted" in result.stderr and 'exceeds the limit "1Mi"' in result.stderr
    assert_nothing_left(user, kubernetes)
