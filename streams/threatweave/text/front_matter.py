"""The block of YAML or TOML at the top of a Markdown file."""

import re

FRONT_MATTER = re.compile(r"\A[\s\ufeff]*(---|\+\+\+) *\r?\n(.{0,5000}?\n)(?:\1|\.\.\.)", re.S)
"""Its second group holds the settings."""

_TITLE = re.compile(r"^title *[:=]", re.M | re.I)
_ADDRESS_SETTING = re.compile(r"""^[\w-]+ *[:=] *["'<]?(?=https?://)""", re.M)


def own_address_starts(text: str) -> set[int]:
    """Where an article's front matter gives an address, such as its source's or its cover's."""
    block = FRONT_MATTER.match(text)
    if not (block and _TITLE.search(block[2])):
        return set()
    return {setting.end() for setting in _ADDRESS_SETTING.finditer(text, *block.span(2))}
