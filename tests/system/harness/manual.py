"""The examples in the manual."""

import re

from . import build


def example(page: str, heading: str, language: str = "sh") -> str:
    """The one block in that language under the heading."""
    text = (build.SOURCE / "docs" / page).read_text()
    section = text.partition(f"# {heading}\n")[2].partition("\n##")[0]
    (block,) = re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    return block
