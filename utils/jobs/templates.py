"""Tells a template, which a program or a person fills in, from a script or a config."""

from __future__ import annotations

import re

_NAME = r"[A-Za-z_][\w.]*"
_IN_ANGLES = r"<[A-Za-z][^<>\n]*[^\s<>&\d]>"  # In `sort <in >out`, a blank or a number comes before the `>`.
# A variable such as `${nodes}` in a directive is no placeholder. It is a mistake, since sbatch does not expand it.
_PLACEHOLDERS = [
    rf"^#SBATCH[^#\n]*?(?<!\$)(\{{+ *{_NAME} *\}}+|{_IN_ANGLES}|@@?\w+@@?|__[A-Z_]+__)",
    rf"^ *(\{{{_NAME}\}}) *$",
    rf"^[^#\n]*?(\{{\{{ *{_NAME} *(?:\}}\}}|\|)|\{{%-? *(?:if|for|set)\b)",
    rf"^[^#\"'\n]*?[ =]({_IN_ANGLES})",
]
_HELP_TEXT = re.compile(r"(?ms)\bcat\b[^\n]*<<-? *['\"]?(\w+).*?^\s*\1$")
_LONGEST_LINE = 500
_BARE_JSON_VALUE = re.compile(
    r'(?m)^\s*"[^"\n]*" *: *(\$\{\w+\}|\$\w+|\{\{.*?\}\}|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+|[A-Z]{6,})\s*(?:,|$)'
)


def placeholder_in_json(text: str) -> str:
    """Return the first name without quotes that stands where a value belongs, or nothing."""
    found = _BARE_JSON_VALUE.search(text)
    return found[1] if found else ""


def placeholder_in_script(text: str) -> str:
    """Return the first placeholder in a script's text, or nothing if it has none."""
    lines = "\n".join(line[:_LONGEST_LINE] for line in text.splitlines())
    lines = _HELP_TEXT.sub("", lines)  # A message or a file that the script writes may look like anything.
    for pattern in _PLACEHOLDERS:
        if found := re.search(pattern, lines, re.MULTILINE):
            return found[1]
    return ""
