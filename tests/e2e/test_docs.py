"""The documentation, held against the program and the tree: its command lines and its links.

test_examples.py runs the examples. Here they are only parsed, with those that it cannot run or
leaves to --all, and with the command lines that sentences quote.
"""
import itertools
import re
import shlex
from pathlib import Path

from documented import FENCED, PAGES, anchor_of, examples, headings_in

# A synopsis, whose capitals stand for values; the name of an option; the header of a stored file.
NO_EXAMPLE = re.compile(r"[A-Z]| --\S+$| 1$")


def commands_in(lines):
    """The arguments of each `hutch` that these lines of shell would start."""
    for line in lines:
        if not re.search(r"\bhutch ", line):
            continue
        # Without a variable that is set for it.
        bare = re.sub(r"^\w+=\$\(.*?\) ", "", line)
        lexer = shlex.shlex(bare, posix=True, punctuation_chars="|&>")
        lexer.whitespace_split = True
        for _, group in itertools.groupby(lexer, lambda word: word in ("|", "&&", ">")):
            words = list(group)
            if words[0] == "hutch":
                yield words[1:]


def quoted_lines():
    for page in PAGES:
        for quoted in re.findall(r"`(hutch [a-z-]+ [^`\n]+)`", FENCED.sub("", page.read_text())):
            if not NO_EXAMPLE.search(quoted):
                yield quoted


def lines_of_examples():
    return [step.command for steps in examples().values() for step in steps if not step.is_inside]


class Parser:
    """Has hutch read a command line, and start nothing."""

    def __init__(self, user):
        self.user = user
        rows = re.findall(r"^ +(?:(-\w), )?(--[a-z-]+) [^ ]", user.hutch("run", "--help").stdout,
                          re.M)
        self.valued = {name for row in rows for name in row if name}

    def end_of_options(self, words, start):
        while start < len(words) and words[start].startswith("-") and words[start] != "--":
            start += 2 if words[start] in self.valued else 1
        return start

    def complaint(self, words):
        """hutch stops at --help, so that goes last. `policy show` also judges the values."""
        start = {"run": 1, "create": 2, "exec": 2}.get(words[0])
        end = self.end_of_options(words, start) if start else [*words, "--"].index("--")
        trials = [[*words[:end], "--help"]]
        if words[0] in ("run", "create"):
            trials.append(["policy", "show", *words[start:end]])
        results = [self.user.hutch(*trial) for trial in trials]
        return "".join(result.stderr for result in results if result.returncode)


def test_every_documented_command_line_is_understood(user):
    user.write("ci.yaml", "")
    parser = Parser(user)
    commands = set()
    for lines in quoted_lines(), lines_of_examples():
        found = {tuple(words) for words in commands_in(lines)}
        assert len(found) >= 10
        commands |= found
    assert not {words: text for words in commands if (text := parser.complaint(words))}


def test_every_line_of_an_example_is_shell_and_its_script_exists(user):
    lines = lines_of_examples()
    result = user.call(["bash", "-n"], input="\n".join(lines))
    assert result.returncode == 0, result.stderr
    scripts = [line.split()[0] for line in lines if line.startswith("scripts/")]
    assert scripts and all(Path(script).is_file() for script in scripts)


def test_a_wrong_one_would_not_be(user):
    parser = Parser(user)
    for line in ["hutch runs make", "hutch run -e A=1 --hidden .env make", "hutch diff --stats",
                 "hutch run --memory lots make", "hutch create dev --profile nmp",
                 "hutch exec dev --allow a.test make", "cat a.tar | hutch image load --all -"]:
        [words] = commands_in([line])
        assert parser.complaint(words), line


def anchors_of(page):
    return {anchor_of(heading) for heading in headings_in(page.read_text())}


def test_every_link_leads_somewhere():
    links = [(page, target) for page in PAGES
             for target in re.findall(r"\]\(([^):]+)\)", page.read_text())]
    assert links
    for page, target in links:
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.exists() and (not anchor or anchor in anchors_of(file)), f"{page}: {target}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert not [page for page in PAGES[1:] if f"]({page})" not in readme]


def test_the_architecture_names_every_folder():
    section = Path("docs/architecture.md").read_text().partition("### Layers")[2]
    cells = re.findall(r"^\| (.*?) \|", section.partition("\n## ")[0], re.M)
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == {
        folder.name for folder in Path("src").iterdir() if folder.is_dir()}
