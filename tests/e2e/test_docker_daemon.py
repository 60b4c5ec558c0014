"""Which Docker daemon hutch talks to, and which it refuses."""
import contextlib
import hashlib
import json
import select
import socket
import threading

import pytest

from docker import Daemon, DockerDriver
from images import NAME, Image
from test_guest import refusal

FLAGS = ["--driver", "docker", "--image", NAME]


def write_context(user, name, address, settings=".docker"):
    folder = hashlib.sha256(name.encode()).hexdigest()
    return user.write(user.home / settings / "contexts/meta" / folder / "meta.json",
                      json.dumps({"Name": name, "Endpoints": {"docker": {"Host": address}}}))


def choose_context(user, name, settings=".docker"):
    return user.write(user.home / settings / "config.json", json.dumps({"currentContext": name}))


@pytest.fixture
def daemon(user):
    """It has the image, and nothing leads the user to it."""
    daemon = DockerDriver().daemon
    daemon.load(Image(), NAME)
    return daemon


@pytest.mark.slow
def test_the_clients_current_context_is_followed(user, daemon):
    user.host(f"docker context create mine --docker host={daemon.address}; docker context use mine")
    user.ok("true", *FLAGS)


@pytest.mark.slow
@pytest.mark.parametrize("variables, chosen", [
    ({}, "current"),
    ({"DOCKER_HOST": ""}, "current"),
    ({"DOCKER_CONFIG": "../other"}, "elsewhere"),
    ({"DOCKER_CONTEXT": "named"}, "named"),
    ({"DOCKER_CONTEXT": "named", "DOCKER_HOST": "unix://{}/variable"}, "variable"),
])
def test_hutch_and_the_client_choose_alike(user, variables, chosen):
    for name, settings in ("named", ".docker"), ("current", ".docker"), ("elsewhere", "other"):
        write_context(user, name, f"unix://{user.home}/{name}", settings)
        choose_context(user, name, settings)
    env = {name: value.format(user.home) for name, value in variables.items()}
    assert f"{user.home}/{chosen}" in user.call(["docker", "version"], env=env).stderr
    assert f"no Docker daemon listens at {user.home}/{chosen};" in refusal(user, *FLAGS, env=env)


@pytest.mark.slow
def test_the_default_socket(user, daemon):
    user.private_mounts(f"cd {daemon.directory}; mount -t tmpfs tmpfs /run; touch /run/docker.sock;"
                        "mount --no-canonicalize --bind socket /run/docker.sock")
    user.ok("true", *FLAGS)
    choose_context(user, "gone")
    assert "no Docker context 'gone'" in refusal(user, *FLAGS)
    user.ok("true", *FLAGS, env={"DOCKER_CONTEXT": "default"})


@pytest.mark.parametrize("scheme", ["tcp://", "ssh://", ""])
def test_a_remote_daemon_is_refused_without_a_connection(user, scheme):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"{scheme}127.0.0.1:{listener.getsockname()[1]}"
        said = refusal(user, *FLAGS, env={"DOCKER_HOST": address})
        assert f"DOCKER_HOST names the remote daemon {address}" in said
        write_context(user, "far", address)
        choose_context(user, "far")
        assert f"context 'far' names the remote daemon {address}" in refusal(user, *FLAGS)
        assert not select.select([listener], [], [], 0)[0]


def test_settings_that_a_sandbox_wrote_choose_no_daemon(user):
    files = [choose_context(user, "mine"), write_context(user, "mine", f"unix://{user.home}/s")]
    user.ok(f"echo | tee -a {files[0]} {files[1]}", "--write", user.home / ".docker")
    for file in files:
        assert f"{file} may not choose the Docker daemon" in refusal(user, *FLAGS)
        user.host(f"sleep 0.02; touch {file}")
    assert f"listens at {user.home}/s" in refusal(user, *FLAGS)


def test_broken_settings_are_named_but_not_quoted(user):
    file = user.write(user.home / ".docker/config.json", '{"auths":\nmade-up-login')
    said = refusal(user, *FLAGS)
    assert f"{file} is not JSON at line 2" in said and "made" not in said


@pytest.fixture
def listener(user):
    """A socket of root's where DOCKER_HOST leads."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(user.home / "socket"))
        (user.home / "socket").chmod(0o666)
        user.env["DOCKER_HOST"] = f"unix://{user.home}/socket"
        yield listener


def test_a_dead_or_closed_socket_gets_its_fix(user, listener):
    assert "systemctl start docker" in refusal(user, *FLAGS)
    (user.home / "socket").chmod(0o660)
    assert "usermod -aG docker" in refusal(user, *FLAGS)


@pytest.mark.parametrize("reply, cause", [
    ("", "hung up"),
    ("HTTP/1.0 200 OK\r\n\r\n<html>", "not JSON"),
    ("HTTP/1.0 404 Not Found\r\n\r\n", "not a Docker daemon"),
    ('HTTP/1.0 403 Forbidden\r\n\r\n{"message": "denied by a plugin"}', "denied by a plugin"),
    ('HTTP/1.0 200 OK\r\n\r\n{"ApiVersion": "1.47", "Platform": {"Name": "Docker Desktop 4.37"}}',
     "Docker Desktop"),
    ('HTTP/1.0 200 OK\r\n\r\n{"ApiVersion": "1.47", "KernelVersion": "1.0"}', "is remote"),
])
def test_what_is_no_local_daemon_is_refused(user, listener, reply, cause):
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(reply.encode())

    listener.listen()
    threading.Thread(target=answer, daemon=True).start()
    assert cause in refusal(user, *FLAGS)


@pytest.mark.slow
def test_a_daemon_with_userns_remap_is_refused(user):
    with contextlib.closing(Daemon(more={"userns-remap": "alice"})) as daemon:
        assert "userns-remap" in refusal(user, *FLAGS, env={"DOCKER_HOST": daemon.address})
