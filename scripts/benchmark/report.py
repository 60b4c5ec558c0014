"""Turns samples into the Markdown of docs/performance.md."""
import os
import platform
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import median

from .measure import Rounds, output


def overall(rounds: Rounds) -> float:
    return median(chain.from_iterable(rounds))


@dataclass(frozen=True)
class Result:
    title: str
    peer: str
    unit: str
    ours: Rounds
    theirs: Rounds
    target: float | None

    @property
    def ratio(self) -> float:
        return overall(self.ours) / overall(self.theirs)

    @property
    def missed(self) -> bool:
        return self.target is not None and self.ratio > self.target

    def amount(self, rounds: Rounds) -> str:
        value = overall(rounds)
        return f"{value:,.{2 if value < 100 else 0}f} {self.unit}"

    def cells(self) -> list[str]:
        by_round = [median(ours) / median(theirs) for ours, theirs in zip(self.ours, self.theirs)]
        verdict = "none"
        if self.target is not None:
            verdict = f"{self.target:.2f}x, {'**missed**' if self.missed else 'met'}"
        return [self.title, self.amount(self.ours), f"{self.amount(self.theirs)}, {self.peer}",
                f"{self.ratio:.3f}x", f"{min(by_round):.2f} to {max(by_round):.2f}", verdict]


def table(results: list[Result]) -> str:
    heading = ["Measure", "hutch", "Peer", "Ratio", "Ratio by round", "Target"]
    rows = [heading, ["---"] * len(heading), *(result.cells() for result in results)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def hardware(home: Path) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = output(["findmnt", "-no", "FSTYPE", "--target", str(home)]).split()[-1]
    tools = [output([tool, "--version"]).strip() for tool in ("bwrap", "git")]
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
            f"{memory_gib:.0f} GiB, {file_system}; "
            f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}; "
            f"{', '.join(tools).replace(' version', '')}.")
