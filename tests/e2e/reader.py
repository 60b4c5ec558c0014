"""The machine of someone who follows the documentation: the files, tools, hosts and images that the
examples name."""
import json

from docker import DockerDriver
from harness import Terminal
from images import File, Image
from kubernetes_driver import KubernetesDriver
from podman_driver import PodmanDriver
from registry_servers import Front
from vm import find_kernel

TOKENS = {"API_TOKEN": "made-up-api", "GITLAB_TOKEN": "made-up-gitlab",
          "ANTHROPIC_API_KEY": "made-up-key"}
# What each host wants to see in a request.
HOSTS = {
    "example.com": {},
    "db.example.com": {},
    "api.example.com": {"Authorization": f"Bearer {TOKENS['API_TOKEN']}"},
    "gitlab.com": {"PRIVATE-TOKEN": TOKENS["GITLAB_TOKEN"]},
    "api.anthropic.com": {"X-Api-Key": TOKENS["ANTHROPIC_API_KEY"]},
}


def script(text):
    return f"#!/bin/sh -e\n{text}\n"


# Like the real ones, the stand-ins fail outside the project, and without their token.
CALL_API = 'curl -fsS -H "Authorization: Bearer $API_TOKEN" https://api.example.com'
NPM = script(f"""test -f package.json || cat ../package.json >/dev/null
case $* in
start) {CALL_API} ;;
"run build") mkdir -p dist; echo built >dist/app.js ;;
esac""")
MAKE = script("cat Makefile >/dev/null")
TOOLS = {
    "npm": NPM,
    "cargo": script("cat Cargo.toml >/dev/null"),
    "claude": script('curl -fsS -H "X-Api-Key: $ANTHROPIC_API_KEY" https://api.anthropic.com\n'
                     "for file in src/main.c tests/test.c README.md; do echo more >>$file; done"),
    "pass": script(f"echo {TOKENS['API_TOKEN']}"),
    "code": script(""),
    "zed": script(""),
    # A filter that finds nothing fails.
    "jq": script('/usr/bin/jq "$@" | grep -vx null'),
    # These look for the home in /etc/passwd.
    "ssh": script('exec /usr/bin/ssh -F ~/.ssh/config "$@"'),
    "scp": script('exec /usr/bin/scp -F ~/.ssh/config "$@"'),
}
PROJECT = {
    **dict.fromkeys(["README.md", "package.json", "Cargo.toml", "src/main.c", "tests/test.c",
                     "report.pdf", "FILE"], "some text\n"),
    ".env": "PASSWORD=made-up\n",
    ".gitignore": ".env\ndist\n",
    "Makefile": "all test:\n\ttrue\n",
    "ci.yaml": "allow: [example.com]\n",
    "audit.py": "open('src/main.c')\n",
    "train.py": script('cat ~/datasets/table.csv; test "$SEED"'),
    "deploy": script(CALL_API),
    "release.sh": script('curl -fsS -H "PRIVATE-TOKEN: $GITLAB_TOKEN" https://gitlab.com'),
}
HOME = {
    **{f"bin/{name}": text for name, text in TOOLS.items()},
    **dict.fromkeys([".ssh/id_ed25519", "datasets/table.csv", "Documents/letter", "report.pdf",
                     "agents/reviewer/prompt.md", "src/app/package.json"], "some text\n"),
}

NODE = Image({"bin/npm": File(NPM, 0o755)})
COMPILER = Image({"bin/make": File(MAKE, 0o755)})
DOCKER_HUB = {"node:22": NODE, "gcc:14": COMPILER, "debian:12": Image(), "alpine:latest": Image()}


def answer(request):
    wanted = HOSTS[request.headers["Host"]]
    is_known = all(request.headers[name] == value for name, value in wanted.items())
    return 200 if is_known else 401, {}, b""


class Reader:
    def __init__(self, user, internet):
        self.user = user
        self.internet = internet
        self.renamed = {}
        for top, files in (user.repo, PROJECT), (user.home, HOME):
            for path, text in files.items():
                user.write(top / path, text, 0o755 if text.startswith("#!") else 0o644)
        user.env.update(TOKENS, PATH=f"{user.home}/bin:{user.env['PATH']}",
                        SSL_CERT_FILE=internet.ca_file)
        host = internet.host()
        for name in HOSTS:
            host.alias(name)
        host.https(answer)

    def add_docker_hub(self, registry):
        Front(self.internet, registry, self.internet.host("registry-1.docker.io"))

    def add_podman(self):
        PodmanDriver().load(self.user, COMPILER, "localhost/my-tools:latest")

    def add_docker(self):
        docker = DockerDriver()
        docker.load(self.user, COMPILER, "my-tools")
        docker.load(self.user, NODE, "node:22")

    def add_vm(self):
        """The testbed has no kernel in /boot."""
        self.user.env["KERNEL"] = kernel = str(find_kernel())
        self.user.write(self.user.home / ".config/hutch/policy.yaml",
                        json.dumps({"vm-kernel": kernel}))

    def add_kubernetes(self, cluster):
        driver = KubernetesDriver(cluster)
        driver.load(self.user, NODE, "docker.io/library/node:22")
        self.renamed["--namespace agents"] = f"--namespace {driver.namespace}"

    def type(self, step):
        """Gives the terminal that the step runs on. Inside means in the sandbox `build`."""
        command = step.command
        for documented, real in self.renamed.items():
            command = command.replace(documented, real)
        enter = ["hutch", "exec", "build"] if step.is_inside else []
        # So tall that no pager waits for a key.
        return Terminal(self.user, [*enter, "bash", "-o", "pipefail", "-c", command], rows=500)

    def screen(self, terminal):
        """What it has shown, with the home that the pages have."""
        return terminal.seen.replace("\r", "").replace(str(self.user.home), "/home/alice")
