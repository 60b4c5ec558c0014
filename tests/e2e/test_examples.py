"""Runs every example of the documentation, line by line on a terminal.

Each starts on a fresh machine of reader.py. A line must succeed or, in a console block, print just
what is shown there, where `...` stands for any text. The tables hold the exceptions.
test_schema.py gives the examples of policies to `hutch policy check`.
"""
import contextlib
import re

import pytest

import documented
from documented import Step
from reader import DOCKER_HUB, Reader
from registry import Registry

EXAMPLES = documented.examples()
CTRL_C = "\x03"

CANNOT_RUN = {
    r"^scripts/(try|test)$": "installs packages and builds; tests/roots/fresh runs it",
    r"^scripts/bench\b": "takes minutes, and a testbed of its own",
    r"^(sudo )?apt-get ": "needs the distribution's archive",
    r"^for deb in linux-\*\.deb;": "unpacks what apt-get would have downloaded",
    r"^sudo .*/install-apparmor$": "needs AppArmor; test_apparmor.py runs it in a virtual machine",
}
STATUS = {r"^hutch guard -- 'git reset --hard'$": 1}
# Lines that go on until their user ends them: the text to wait for, and the keys to press.
LEFT_BY = {
    r"^hutch run .* (ba)?sh$|^hutch shell |^ssh .*\.hutch$": ("$ ", "exit\n"),
    r"^hutch forward ": ("until you interrupt this", CTRL_C),
    r"^hutch logs -f$": ("allowed example.com", CTRL_C),
}

DEV = "hutch create dev"
BOX = "hutch create box"
BUSY = """hutch create build --allow example.com
          hutch exec build curl -s https://example.com
          ! hutch exec build curl -s https://db.example.com:5432"""
STAGED = """hutch run --review sh -ec 'mkdir -p .vscode
                for file in src/main.c README.md .vscode/tasks.json; do echo {} >>$file; done'"""
# What an example takes for granted.
GIVEN = {
    "agent-socket.md#asking-from-inside": BUSY,
    "agent-socket.md#the-socket": "hutch create build",
    "review.md#conflicts": """hutch run --review sh -c 'echo theirs | tee FILE README.md'
                              echo mine >FILE""",
    "ssh.md#ssh-and-editors": DEV,
    "ssh.md#forwarding": DEV,
    "ssh.md#editors": DEV,
    "vm.md#the-kernel": """mkdir -p ~/kernel/boot ~/kernel/lib; rm ~/.config/hutch/policy.yaml
                           cp "$KERNEL" ~/kernel/boot/vmlinuz-VERSION
                           cp -r "${KERNEL%/*}/modules" ~/kernel/lib""",
    "help-agent-config": f"{BOX} --agent-config ~/Documents",
    "help-allow": BUSY,
    "help-diff": STAGED,
    "help-download": f"{BOX} --image alpine; hutch upload box .",
    "help-edit": DEV,
    "help-exec": BOX,
    "help-forward": DEV,
    "help-inside": "hutch create build",
    "help-inspect": f"{DEV} --publish 3000",
    "help-logs": BUSY,
    "help-ls": f"{DEV}; hutch stop dev",
    "help-rm": f"{DEV}; hutch create tools",
    "help-ssh-config": BOX,
    "help-start": f"{DEV} --secret API_TOKEN@api.example.com; hutch stop dev",
    "help-stop": DEV,
    "help-upload": f"{BOX} --image alpine; npm run build",
    "help-why": BUSY,
}
# The same where the lines are alternatives, each of which uses it up.
GIVEN_EACH_TIME = {"help-apply": STAGED, "help-undo": "hutch run claude"}


def look_up(table, step, default=None):
    return next((table[pattern] for pattern in table if re.search(pattern, step.command)), default)


def commands_of(name):
    return "\n".join([GIVEN.get(name, ""), *(step.command for step in EXAMPLES[name])])


def drivers_of(name):
    found = re.findall(r"(?:^|--driver )(podman|docker|vm|kubernetes)\b", commands_of(name), re.M)
    return sorted(set(found))


def as_param(name):
    drivers = drivers_of(name)
    return pytest.param(name, id="+".join([name, *drivers]),
                        marks=[pytest.mark.slow] if drivers else [])


def is_as_shown(screen, shown):
    return re.fullmatch(".*".join(map(re.escape, shown.strip().split("..."))), screen.strip(), re.S)


def follow(reader, step):
    terminal = reader.type(step)
    text, keys = look_up(LEFT_BY, step, ("", ""))
    if keys:
        terminal.expect(text)
        terminal.send(keys)
    status = terminal.wait()
    screen = reader.screen(terminal)
    print(f"$ {step.command}\n{screen}", end="")
    if step.shown is not None:
        assert is_as_shown(screen, step.shown), f"`{step.command}` prints something else"
    elif keys != CTRL_C:
        assert status == look_up(STATUS, step, 0), f"`{step.command}` ends with {status}"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with contextlib.closing(Registry(tmp_path_factory.mktemp("storage"))) as server:
        for name, image in DOCKER_HUB.items():
            server.push(image, f"library/{name}")
        yield server


@pytest.fixture
def reader(internet, user):
    return Reader(user, internet)


@pytest.mark.mapped
@pytest.mark.parametrize("name", [as_param(name) for name, steps in EXAMPLES.items()
                                  if not all(look_up(CANNOT_RUN, step) for step in steps)])
def test_example(request, reader, name):
    adders = {"podman": reader.add_podman, "docker": reader.add_docker, "vm": reader.add_vm,
              "kubernetes": lambda: reader.add_kubernetes(request.getfixturevalue("cluster"))}
    for driver in drivers_of(name):
        adders[driver]()
    if "image" in commands_of(name):
        reader.add_docker_hub(request.getfixturevalue("registry"))
    if name in GIVEN:
        reader.user.host(GIVEN[name])
    for step in EXAMPLES[name]:
        if name in GIVEN_EACH_TIME:
            reader.user.host(GIVEN_EACH_TIME[name])
        if not look_up(CANNOT_RUN, step):
            follow(reader, step)


@pytest.mark.parametrize("step", [
    Step("hutch runs make | cat"),
    Step("hutch run ./deploy"),
    Step("hutch ls --json | jq '.[0].name'"),
    Step("hutch run echo one two", shown="one\n"),
    Step("hutch run echo one", shown=""),
], ids=lambda step: step.command)
def test_a_wrong_one_fails(reader, step):
    with pytest.raises(AssertionError, match="prints something else|ends with"):
        follow(reader, step)


def test_the_tables_hold_nothing_stale():
    assert {*GIVEN, *GIVEN_EACH_TIME} <= set(EXAMPLES)
    commands = [step.command for steps in EXAMPLES.values() for step in steps]
    for pattern in [*CANNOT_RUN, *STATUS, *LEFT_BY]:
        assert any(re.search(pattern, command) for command in commands), pattern


def test_none_hides_in_another_kind_of_block():
    """Those may hold a synopsis, which has capitals."""
    for place, language, text in documented.blocks():
        if language not in ("sh", "console"):
            assert not re.findall(r"^(?:\w*\$|sudo|hutch) [^A-Z\n]*$", text, re.M), place
