#!/usr/bin/env python3
"""Writes docs/options.md from the option table of a built package.

scripts/build test && PYTHONPATH=build/release/python build/venv/bin/python scripts/list_options.py
"""

from itertools import groupby
from pathlib import Path

from rldecon import _core

PAGE = Path(__file__).resolve().parent.parent / "docs/options.md"
HEAD = """\
# Options

These are the flags of `rldecon run`, Python's keywords and the plugins' fields.
[Choices](method.md#the-choices) replace the defaults.
`scripts/list_options.py` writes this page from `src/options/table.cpp`.
"""


def page() -> str:
    parts = [HEAD]
    # An option without a group has no flag.
    flags = (option for option in _core.option_table() if option.group)
    for group, options in groupby(flags, lambda option: option.group):
        parts.append(f"\n## {'Main options' if group == 'Options' else group}\n\n")
        for option in options:
            usage = f"--{option.name.replace('_', '-')} {option.value_name}".strip()
            if option.on_by_default:
                usage += f"`, `--no-{usage[2:]}"
            if option.name == "image":
                usage = "IMAGE..."
            help_text = option.help.replace("*", r"\*")
            parts.append(f"- `{usage}`: {help_text}.\n")
    return "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
