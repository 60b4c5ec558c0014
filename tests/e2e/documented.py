"""Reads the examples out of the README, docs/, the manual and each --help."""
import dataclasses
import re
import subprocess
import textwrap
from pathlib import Path

from harness import HUTCH

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
MANUAL = Path("man/hutch.1.scd")
HUTCH_INSIDE = Path(HUTCH).parents[1] / "libexec/hutch/hutch-inside"
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
PROMPT = re.compile(r"^(host|inside|)\$ (.*)\n", re.M)


@dataclasses.dataclass
class Step:
    """A line of shell. `shown` is the output that a console block gives for it."""
    command: str
    is_inside: bool = False
    shown: "str | None" = None


def without_remark(line):
    """A remark is a comment, or a second column."""
    return re.sub(r"\s{2,}.*| # .*", "", line.strip())


def steps_of_script(text, is_inside=False):
    lines = re.sub(r"\s*\\\n\s*", " ", text).splitlines()
    return [Step(without_remark(line), is_inside) for line in lines if line.strip()]


def steps_of_console(text):
    before, *parts = PROMPT.split(text)
    assert not before, f"a console block starts with a prompt, and not with {before!r}"
    return [Step(without_remark(command), place == "inside", shown)
            for place, command, shown in zip(parts[::3], parts[1::3], parts[2::3])]


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def headings_in(text):
    return re.findall(r"^#+ (.*)", FENCED.sub("", text), re.M)


def blocks():
    """The place, language and text of each fenced block."""
    for page in PAGES:
        text = page.read_text()
        for block in FENCED.finditer(text):
            heading = headings_in(text[:block.start()])[-1]
            yield f"{page.name}#{anchor_of(heading)}", block[1], textwrap.dedent(block[2])


def policies():
    """All YAML but the Role of Kubernetes, which kubernetes_driver.py gives to a cluster."""
    return [text for _, language, text in blocks()
            if language == "yaml" and "\nkind: Role\n" not in text]


def examples_of_pages():
    readers = {"sh": steps_of_script, "console": steps_of_console}
    return [(place, readers[language](text)) for place, language, text in blocks()
            if language in readers]


def examples_of_manual():
    section = re.search(r"^# EXAMPLES\n(.*?)^# ", MANUAL.read_text(), re.S | re.M)[1]
    return [("man", steps_of_script(paragraph.replace("++\n", "\n")))
            for paragraph in section.split("\n\n") if paragraph.startswith("\t")]


def examples_of_help():
    def help_of(*argv):
        return subprocess.check_output([*argv, "--help"], text=True)

    top = help_of(HUTCH)
    names = re.findall(r"^  (\S+)", top.partition("Commands:")[2].partition("\n\n")[0], re.M)
    texts = {"help": top, "help-inside": help_of(HUTCH_INSIDE),
             **{f"help-{name}": help_of(HUTCH, name) for name in names}}
    places = {}
    for place, text in texts.items():
        for section in re.findall(r"^Examples?:\s(.+\n(?:  .+\n)*)", text, re.M):
            places.setdefault(section, place)  # `allow` and `revoke` share theirs
    return [(place, steps_of_script(section, place == "help-inside"))
            for section, place in places.items()]


def examples():
    """The steps of each, by a name such as README.md#hutch, README.md#hutch-2, man or help-run."""
    named = {}
    for reader in examples_of_pages, examples_of_manual, examples_of_help:
        found = reader()
        assert found, f"{reader.__name__} finds none"
        places = [place for place, _ in found]
        for index, (place, steps) in enumerate(found):
            earlier = places[:index].count(place)
            named[f"{place}-{earlier + 1}" if earlier else place] = steps
    return named
