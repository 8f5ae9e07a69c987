"""What every failure owes the operator: one message, and no damage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .process import Result


def assert_explains(result: Result, *causes: str) -> None:
    """The command failed with one message: the causes (regular expressions), then "; " a cure."""
    assert result.status != 0
    messages = re.findall(r"^hermes-(?:dealer|auxd): (.*)", result.stderr, re.MULTILINE)
    assert len(messages) == 1, result
    for cause in causes:
        assert re.search(cause, messages[0], re.IGNORECASE), result
    assert re.search(r"; \S+ \S+", messages[0]), f"no cure in: {messages[0]}"


def snapshot(*directories: Path) -> dict[Path, bytes]:
    paths = [path for directory in directories for path in directory.rglob("*")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


@contextmanager
def untouched(*directories: Path) -> Iterator[None]:
    """The body must not create, change or remove a file in these directories."""
    before = snapshot(*directories)
    yield
    assert snapshot(*directories) == before
