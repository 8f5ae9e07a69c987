"""The manual's links lead somewhere, and the messages and flags that it names are the product's."""

import re

import pytest
from harness import build
from harness.process import run

DOCS = build.SOURCE / "docs"
PAGES = sorted([*build.SOURCE.glob("*.md"), *DOCS.glob("*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_resolve():
    links = [(page, to) for page in PAGES for to in re.findall(r"\]\((?!http)(.*?)\)", prose(page))]
    assert len(links) > len(PAGES)
    assert [(page.name, to) for page, to in links if not resolves(page, to)] == []
    assert not resolves(DOCS / "runbook.md", "absent.md")
    assert not resolves(DOCS / "runbook.md", "commands.md#absent")


def test_the_readme_lists_every_page():
    readme = (build.SOURCE / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_quoted_messages_are_in_the_source():
    folders = [build.SOURCE / name for name in ("src", "aux-daemon", "dealer")]
    code = "".join(path.read_text() for folder in folders for path in folder.rglob("*.c"))
    joined = re.sub(r'"\s*\n\s*"', "", code)
    strings = "\n".join(re.findall(r'"(.*)"', joined))

    def is_in_source(message):
        return re.search(r"%\w+".join(map(re.escape, message.split("..."))), strings) is not None

    cells = re.findall(r"^\| (`.*?) \|", (DOCS / "troubleshooting.md").read_text(), re.MULTILINE)
    messages = re.findall("`(.*?)`", " ".join(cells))
    assert len(messages) > len(cells)
    assert [message for message in messages if not is_in_source(message)] == []
    assert not is_in_source("certificate ... does not match the lock")


def test_the_commands_page_has_every_command_and_flag():
    page = (DOCS / "commands.md").read_text()
    commands = re.findall(r"^  (\S+(?: \w+)?) +[A-Z]", run(build.DEALER, "--help").stdout, re.M)
    assert {"plan", "node replace"} <= set(commands)
    assert [command for command in commands if f"hermes-dealer {command}" not in page] == []
    helps = [run(build.DEALER, *command.split(), "--help").stdout for command in commands]
    flags = re.findall(r"--[a-z-]+", "".join([*helps, run(build.AUXD, "--help").stdout]))
    assert set(flags) <= set(re.findall(r"--[a-z-]+", page))


def plain(name):
    return re.sub(r"[^a-z0-9]", "", name.lower())


def numbers_in_headers(enum):
    """The enum's numbers, each with its name less the prefix that all of them have."""
    headers = "".join(path.read_text() for path in (build.SOURCE / "src").rglob("*.h"))
    (body,) = re.findall(rf"^enum {enum} {{(.*?)^}};", headers, re.MULTILINE | re.DOTALL)
    members = re.findall(r"^ +[A-Z]+_(\w+)(?: = (\d+))?", body, re.MULTILINE)
    return [(number, plain(name)) for name, number in members if not name.endswith("COUNT")]


def numbers_in_section(page, heading):
    section = page.partition(f"# {heading}\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| (\d+) (?:\| )?(.*?) \|", section, re.MULTILINE)
    return [(number, plain(name)) for number, name in rows]


@pytest.mark.parametrize(
    ("heading", "enum"),
    [("Wire messages", "message_type"), ("Error codes", "error_code"), ("Hash numbers", "hash")],
)
def test_the_formats_page_has_the_numbers_of_the_wire(heading, enum):
    page = (DOCS / "formats.md").read_text()
    numbers = numbers_in_headers(enum)
    assert len(numbers) > 10
    assert numbers_in_section(page, heading) == numbers
    assert numbers_in_section(page.replace("\n| 7 ", "\n| 70 "), heading) != numbers


def test_the_formats_page_names_no_header():
    assert re.findall(r"\w+\.h\b", (DOCS / "formats.md").read_text()) == []
