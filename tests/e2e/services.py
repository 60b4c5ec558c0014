"""Real servers, and stand-ins for package registries, on a host of the test network."""
import base64
import glob
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

from harness import wait_until


def git_backend(root):
    """An HTTP handler for the repositories under `root`."""
    def handle(request):
        path, _, query = request.target.partition("?")
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(root), "PATH_INFO": path,
               "QUERY_STRING": query, "REQUEST_METHOD": request.method, "REMOTE_USER": "test",
               "GIT_HTTP_EXPORT_ALL": "1", "CONTENT_TYPE": request.headers.get("Content-Type", ""),
               "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
               "GIT_PROTOCOL": request.headers.get("Git-Protocol", "")}
        owner = root.stat().st_uid
        output = subprocess.run(["git", "http-backend"], input=request.body, env=env, user=owner,
                                group=owner, stdout=subprocess.PIPE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body

    return handle


def files(content):
    """An HTTP handler for a map from target to (type, bytes)."""
    def handle(request):
        if request.target not in content:
            return 404, {}, b""
        kind, body = content[request.target]
        return 200, {"Content-Type": kind}, body

    return handle


def python_index():
    """A handler for an index at /simple with the package greet."""
    name, wheel = "greet-1.0-py3-none-any.whl", io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greet.py", "print('greetings')")
        for file, text in {"METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
                           "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
                           "RECORD": ""}.items():
            archive.writestr(f"greet-1.0.dist-info/{file}", text)
    return files({"/simple/greet/": ("text/html", f'<a href="/{name}">{name}</a>'.encode()),
                  f"/{name}": ("application/zip", wheel.getvalue())})


def npm_registry(url):
    """A handler for a registry with the package @team/greet."""
    manifest, tarball = {"name": "@team/greet", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for file, text in {"package.json": json.dumps(manifest),
                           "index.js": "console.log('greetings')"}.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(tarball.getvalue()).digest()).decode()
    version = {**manifest, "dist": {"tarball": f"{url}/greet.tgz", "integrity": f"sha512-{digest}"}}
    listing = {"name": manifest["name"], "dist-tags": {"latest": "1.0.0"},
               "versions": {"1.0.0": version}}
    return files({"/@team%2fgreet": ("application/json", json.dumps(listing).encode()),
                  "/greet.tgz": ("application/gzip", tarball.getvalue())})


def start_sshd(host, directory, public_key):
    """Lets that key in as any account; gives the host's line for known_hosts."""
    key, allowed = Path(directory, "host_key"), Path(directory, "authorized_keys")
    subprocess.check_call(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key])
    allowed.write_text(public_key)
    os.makedirs("/run/sshd", exist_ok=True)
    settings = {"ListenAddress": host.address, "HostKey": key, "AuthorizedKeysFile": allowed,
                "StrictModes": "no", "PidFile": "none"}
    host.start([shutil.which("sshd"), "-De", "-f", "/dev/null",
                *(f"-o{name}={value}" for name, value in settings.items())])
    host.wait_for(22)
    return f"{host.name} {key.with_suffix('.pub').read_text()}"


def start_postgres(host, owner):
    """With TLS, and with no password for the account postgres."""
    programs = Path(shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb")))
    data = owner.home / "data"
    owner.host(f"{programs} --no-sync --auth trust --username postgres {data}")
    owner.write(data / "pg_hba.conf", "host all all all trust\n")
    for source, name in zip(host.certificate(), ["server.crt", "server.key"]):
        owner.write(data / name, Path(source).read_text(), 0o600)
    settings = {"listen_addresses": host.address, "unix_socket_directories": "", "ssl": "on",
                "dynamic_shared_memory_type": "mmap", "fsync": "off"}
    host.start([programs.with_name("postgres"), "-D", data,
                *(f"--{name}={value}" for name, value in settings.items())],
               user=owner.uid, group=owner.uid, cwd=data)
    wait_until(lambda: owner.call(["pg_isready", "-h", host.address]).returncode == 0,
               "PostgreSQL is ready")


class Proxy:
    """tinyproxy, on a host of its own."""

    def __init__(self, internet, directory, settings=""):
        self.host = internet.host(kind="private")
        self.url = f"http://{self.host.address}:3128"
        self.log = directory / "proxy.log"
        config = directory / "proxy.conf"
        config.write_text(f"Listen {self.host.address}\nPort 3128\nLogLevel Connect\n"
                          f'LogFile "{self.log}"\n{settings}\n')
        self.host.start(["tinyproxy", "-d", "-c", config], stdout=subprocess.DEVNULL)
        self.host.wait_for(3128)

    def requests(self):
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.log.read_text())
