"""Takes samples: times with hyperfine, memory from /proc, and peers in alternating rounds."""
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Command = Sequence[str]
Sampler = Callable[[], list[float]]
Rounds = list[list[float]]

# The kernel tears namespaces down after their last process has gone. One peer is not to pay for
# the other's.
SETTLE_S = 0.2
MEMORY_WATCH_S = 0.2


class Unmeasurable(Exception):
    """What would be measured is not what the table would say."""


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def output(command: Command, cwd: Path | None = None, env: Mapping[str, str] = {}) -> str:
    return subprocess.run(command, cwd=cwd, env={**os.environ, **env}, check=True, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout


def alternate(samplers: Sequence[Sampler], rounds: int) -> list[Rounds]:
    """The order is reversed in every other round, so that a drifting machine treats all alike."""
    samples: list[Rounds] = [[] for _ in samplers]
    turns = list(zip(samplers, samples))
    for _ in range(rounds):
        for sampler, taken in turns:
            time.sleep(SETTLE_S)
            taken.append(sampler())
        turns.reverse()
    return samples


def times_ms(command: Command, cwd: Path, *, runs: int, warmup: int, under: Command = (),
             env: Mapping[str, str] = {}) -> list[float]:
    """hyperfine itself runs `under` a sandbox, whose start-up is then off the clock."""
    export = cwd / ".git/times.json"
    timer = ["hyperfine", "--shell=none", "--style=none", f"--runs={runs}", f"--warmup={warmup}",
             f"--export-json={export}", shlex.join(command)]
    # Its warnings about outliers are of no use to medians. A failed run does fail it.
    result = subprocess.run([*under, *timer], cwd=cwd, env={**os.environ, **env}, text=True,
                            stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        raise Unmeasurable(f"could not time {shlex.join(command)}: {result.stderr.strip()}")
    seconds = json.loads(export.read_text())["results"][0]["times"]
    export.unlink()
    return [1000 * each for each in seconds]


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def pss_kib(pid: int) -> int:
    for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
        if line.startswith("Pss:"):
            return int(line.split()[1])
    raise Unmeasurable(f"the kernel gives no PSS for process {pid}")


def sandbox_pss_kib(sandbox: Command, cwd: Path) -> float:
    """The highest total over all of a sandbox's processes but its command, while that runs."""
    with subprocess.Popen([*sandbox, "/bin/cat"], cwd=cwd, bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        if process.stdout.read(1) != b"\n":
            raise Unmeasurable(f"{sandbox[0]} did not start its command")
        own = [pid for pid in family(process.pid)
               if Path(f"/proc/{pid}/comm").read_text() != "cat\n"]
        peak = 0
        deadline = time.monotonic() + MEMORY_WATCH_S
        while time.monotonic() < deadline:
            peak = max(peak, sum(map(pss_kib, own)))
    return peak


def gate_mib(command: Command, cwd: Path, env: Mapping[str, str], field: str) -> float:
    """That field of the gate's /proc status, once the sandbox's command has printed a line."""
    with subprocess.Popen(command, cwd=cwd, env={**os.environ, **env}, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            raise Unmeasurable(f"{shlex.join(command)} failed")
        for pid in family(process.pid):
            lines = Path(f"/proc/{pid}/status").read_text().splitlines()
            status = dict(line.split(":\t", 1) for line in lines)
            if status["Name"] == "hutch-gate":
                return int(status[field].split()[0]) / 1024
    raise Unmeasurable("the sandbox has no gate")
