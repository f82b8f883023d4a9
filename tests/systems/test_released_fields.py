"""A file that leaves a key out, or has a value at its bound, means what it meant in the last release.

tests/fixtures/released_fields.json has that release's plain defaults and its bounds. It may only grow.
"""

import json

import pytest

from helpers import ROOT
from runcard.schema.sections import section_of
from runcard.systems import system_class

RELEASED = json.loads((ROOT / "tests/fixtures/released_fields.json").read_text())


def parts_of(type_):
    yield type_
    for member in type_.members:
        if hasattr(member, "members"):  # A literal's members are its values.
            yield from parts_of(member)


def field_facts(section, seen):
    """Yield a line for each default and each bound of a class, and of those below it."""
    seen.add(section)
    for name, field in section.fields.items():
        if field.default is None or type(field.default) in (bool, int, float, str):
            yield f"{section.cls.__name__}.{name} = {field.default!r}"
        for type_ in parts_of(field.type):
            for kind, bound in type_.bounds.items():
                yield f"{section.cls.__name__}.{name} {kind} {bound}"
            if type_.section and type_.section not in seen:
                yield from field_facts(type_.section, seen)


@pytest.mark.parametrize("system", RELEASED)
def test_defaults_and_bounds_stay(system):
    today = set(field_facts(section_of(system_class(system)), set()))
    assert [line for line in RELEASED[system] if line not in today] == []
