"""The test cluster's provisioner, a program: each claim gets a directory that only root can write.

The classes are in tests/kubernetes/objects.yaml.
"""
import http.client
import json
import os
import shutil
import threading
import time
import traceback

from cluster_api import NODE, STATE, Refusal, api, request

VOLUMES = "/api/v1/persistentvolumes"
ON_THE_NODE = {"required": {"nodeSelectorTerms": [{"matchExpressions": [
    {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}]}}


def provision(claim):
    about, spec = claim["metadata"], claim["spec"]
    provisioner = about.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner", "")
    owner, _, source = provisioner.partition("/")
    if owner != "testbed.test" or "volumeName" in spec:
        return
    directory = STATE / "volumes" / about["uid"]
    directory.mkdir(parents=True, exist_ok=True)
    api("POST", VOLUMES, {
        "metadata": {"name": about["uid"],
                     "annotations": {"pv.kubernetes.io/provisioned-by": provisioner}},
        "spec": {source: {"path": str(directory)}, "nodeAffinity": ON_THE_NODE,
                 "capacity": spec["resources"]["requests"], "accessModes": spec["accessModes"],
                 "storageClassName": spec["storageClassName"],
                 "persistentVolumeReclaimPolicy": "Delete",
                 "claimRef": {key: about[key] for key in ["namespace", "name", "uid"]}}})


def reclaim(volume):
    if volume["status"]["phase"] == "Released":
        name = volume["metadata"]["name"]
        shutil.rmtree(STATE / "volumes" / name, ignore_errors=True)
        api("DELETE", f"{VOLUMES}/{name}")


def handle(event, act):
    try:
        if event["type"] in ("ADDED", "MODIFIED"):
            act(event["object"])
    except Refusal as refusal:
        # An earlier event has done it.
        if refusal.status not in (404, 409):
            raise


def watch(path, act):
    """Each watch is short and starts with all that exists, so what was missed or undone is redone.
    """
    while True:
        try:
            with request("GET", f"{path}?watch=1&timeoutSeconds=3") as events:
                for line in events:
                    handle(json.loads(line), act)
        except (OSError, ValueError, Refusal, http.client.HTTPException):
            traceback.print_exc(limit=0)
            time.sleep(0.2)


if __name__ == "__main__":
    os.umask(0o022)
    threading.Thread(target=watch, args=(VOLUMES, reclaim)).start()
    watch("/api/v1/persistentvolumeclaims", provision)
