"""What is compared with what, and the target for each."""
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .measure import Command, Unmeasurable, alternate, output, sandbox_pss_kib, times_ms
from .projects import BIG_FILES, WORKTREES, Projects
from .report import Ratio, Result

START_TARGET = 0.8
BUILD_TARGET = 1.03
STATUS_TARGET = 1.10

HUTCH = ["hutch", "run"]
BARE_NAMESPACES = ["unshare", "--map-current-user", "--mount", "--pid", "--fork", "--net", "--ipc",
                   "--uts"]
LAUNCH_ENV: dict[str, dict[str, str]] = {"mapped": {}, "degraded": {"HUTCH_UID_MAP": "0"}}


def bubblewrap(cwd: Path) -> Command:
    return ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
            "--tmpfs", "/tmp", "--tmpfs", "/home", "--bind", str(cwd), str(cwd),
            "--die-with-parent", "--new-session"]


def require_launch(launch: str, cwd: Path) -> None:
    """A host that makes hutch degrade would otherwise pass for a fast one."""
    report = Path.home() / "report.json"
    output([*HUTCH, "--report", str(report), "/bin/true"], cwd, LAUNCH_ENV[launch])
    used = json.loads(report.read_text())["fs_isolation"]
    if used != launch:
        raise Unmeasurable(f"the launch is {used}, not {launch}; see hutch doctor")


def start_times(sandboxes: list[Command], cwd: Path, rounds: int) -> list[list[list[float]]]:
    require_launch("mapped", cwd)
    return alternate([partial(times_ms, [*sandbox, "/bin/true"], cwd, runs=50, warmup=5)
                      for sandbox in sandboxes], rounds)


def start_up(title: str, cwd: Path, rounds: int, target: float | None = None) -> list[Result]:
    ours, theirs = start_times([HUTCH, bubblewrap(cwd)], cwd, rounds)
    return [Result(title, "bubblewrap", "ms", ours, theirs, Ratio(target))]


def overhead(title: str, command: Command, cwd: Path, rounds: int, target: float,
             runs: int) -> list[Result]:
    def sample(sandbox: Command) -> list[float]:
        return times_ms(command, cwd, runs=runs, warmup=1, under=sandbox)

    require_launch("mapped", cwd)
    ours, theirs = alternate([lambda: sample(HUTCH), lambda: sample([])], rounds)
    return [Result(title, "outside", "ms", ours, theirs, Ratio(target))]


def start(projects: Projects, rounds: int) -> list[Result]:
    cwd, title = projects.small, "Start-up in a git checkout"
    ours, theirs, bare = start_times([HUTCH, bubblewrap(cwd), BARE_NAMESPACES], cwd, rounds)
    return [Result(title, "bubblewrap", "ms", ours, theirs, Ratio(START_TARGET)),
            Result(title, "bare namespaces", "ms", ours, bare, Ratio(None))]


def big(projects: Projects, rounds: int) -> list[Result]:
    return start_up(f"Start-up with {BIG_FILES:,} files", projects.big, rounds, START_TARGET)


def worktrees(projects: Projects, rounds: int) -> list[Result]:
    return start_up(f"Start-up with {WORKTREES} linked worktrees", projects.with_worktrees, rounds)


def build(projects: Projects, rounds: int) -> list[Result]:
    make = ["make", "--always-make", f"--jobs={len(os.sched_getaffinity(0))}"]
    return overhead("C build", make, projects.c_program, rounds, BUILD_TARGET, runs=3)


def status(projects: Projects, rounds: int) -> list[Result]:
    return overhead(f"`git status` on {BIG_FILES:,} files", ["git", "status"], projects.big,
                    rounds, STATUS_TARGET, runs=5)


def memory(projects: Projects, rounds: int) -> list[Result]:
    cwd = projects.small
    require_launch("mapped", cwd)
    ours, theirs = alternate([lambda: [sandbox_pss_kib(HUTCH, cwd)],
                              lambda: [sandbox_pss_kib(bubblewrap(cwd), cwd)]], rounds)
    return [Result("Peak memory (PSS) while a command runs", "bubblewrap", "KiB", ours, theirs,
                   Ratio())]


SECTIONS: dict[str, Callable[[Projects, int], list[Result]]] = {
    section.__name__: section
    for section in (start, big, worktrees, build, status, memory)
}
