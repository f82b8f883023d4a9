"""A single value as a framework reads it, beside what its writer meant."""

from __future__ import annotations

import contextlib
import functools
import math
import re
from typing import Any, NamedTuple

import yaml

from ..problems import did_you_mean, printable
from ..resolve.convert import describe, untyped
from ..resolve.readable import inline
from ..schema.scalars import BOOLEANS, BOUNDS, MOST_DIGITS
from ..sources.nodes import PLAIN, QUOTED, Argument, Object, Scalar
from .kinds import Kind, Kinds, choices_in, expected, only


class Reading(NamedTuple):
    """What a framework does with a value that is not of its key's type."""

    converts_text: bool  # `"5"` becomes a number.
    is_strict: bool  # It refuses what it cannot convert. Otherwise the value travels on until something fails.
    makes_text: bool = False  # Every value becomes a word of a command line first.
    reads_json: bool = False  # A mapping may be given as JSON in a text.


READINGS = {
    "raw": Reading(converts_text=False, is_strict=False),
    # As argparse converts a default that is text.
    "defaults": Reading(converts_text=True, is_strict=False, reads_json=True),
    "arguments": Reading(converts_text=False, is_strict=False, reads_json=True),  # Given to a dataclass as they are.
    "variables": Reading(converts_text=True, is_strict=False),  # Handed on as environment variables.
    "pydantic": Reading(converts_text=True, is_strict=True),
    "words": Reading(converts_text=True, is_strict=True, makes_text=True, reads_json=True),
    "flags": Reading(converts_text=True, is_strict=True, makes_text=True),  # The same, under their exact names.
}


class Read(NamedTuple):
    """The value that was meant, and what is wrong with how it is written. A `misread-value` is mended by a dump."""

    value: Any
    code: str = ""
    message: str = ""

    @property
    def is_refused(self) -> bool:
        return self.code in ("invalid-value", "out-of-bounds")


_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([kKmMgGtT])")
_SWITCH_WORDS = dict.fromkeys(("true", "yes", "t", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "f", "n", "0"), False
)
_NOTHING = object()
_RESOLVER = yaml.resolver.Resolver()


@functools.lru_cache(maxsize=4096)
def loaded(text: str, loader: str) -> Any:
    """Unquoted text as "pyyaml", "omegaconf" or "json" reads it."""
    if len(text) > MOST_DIGITS:
        return text
    modern = untyped(text)
    if loader == "json":
        return modern if text.islower() or not text.isalpha() else text
    if loader == "omegaconf" and isinstance(modern, float):
        return modern
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag.endswith(":str"):
        return text
    try:
        return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, text))
    except (yaml.YAMLError, ValueError):
        return text


def read_scalar(node: Scalar, kinds: Kinds, reading: Reading, loader: str, who: str) -> Read:
    """`who` is the framework's name. It never sees a flag of ours, so only that flag's meaning counts."""
    if isinstance(node, Object):
        theirs = node.value
    elif isinstance(node, Argument):
        return _of_argument(node, kinds)
    elif not node.origin.line:
        return _of_flag(node, kinds)
    elif node.style == QUOTED:
        theirs = node.text
    else:
        theirs = loaded(node.text, loader if node.style == PLAIN else "json")
    if any(_is_of(theirs, kind) for kind in kinds) and not (reading.makes_text and _is_whole_float(theirs, kinds)):
        return _in_doubt(node, theirs, kinds, reading, who) or _bounded(node, theirs, kinds)
    if theirs is None:
        return _null(node, kinds, reading, who)
    if isinstance(theirs, str):
        return _from_text(node, kinds, reading, who)
    return _from_other(node, theirs, kinds, reading, who)


def _is_of(value: Any, kind: Kind) -> bool:
    if kind.name == "choice":
        if kind.any_case and isinstance(value, str):
            return value.lower() in (str(choice).lower() for choice in kind.choices)
        return any(choice == value and isinstance(choice, bool) == isinstance(value, bool) for choice in kind.choices)
    if kind.name in ("int", "size"):
        return type(value) is int or (type(value) is float and value.is_integer())
    if kind.name == "float":
        return type(value) in (int, float)
    if kind.name == "null":
        return value is None
    if kind.name == "any":
        return value is None or isinstance(value, (str, int, float))
    return type(value).__name__ == kind.name


def _is_whole_float(value: Any, kinds: Kinds) -> bool:
    """A command line's `8.0` is no integer."""
    return type(value) is float and not only(kinds, "float", "any")


def _refused(node: Scalar, kinds: Kinds, value: Any) -> Read:
    hint = did_you_mean(node.text, [choice for choice in choices_in(kinds) if isinstance(choice, str)])
    return Read(value, "invalid-value", f"{describe(node)} is not {expected(kinds)}{hint}")


def _bounded(node: Scalar, value: Any, kinds: Kinds) -> Read:
    fitting = [kind for kind in kinds if _is_of(value, kind)]
    if type(value) is float and not only(tuple(fitting), "float", "any", "choice"):
        value = int(value)
    if type(value) is float and math.isnan(value) and not only(kinds, "any"):
        return _refused(node, kinds, value)
    unmet = [[name for name, limit in kind.bounds.items() if not BOUNDS[name].holds(value, limit)] for kind in fitting]
    if unmet and all(unmet):
        name = unmet[0][0]
        return Read(value, "out-of-bounds", f"{describe(node)} must be {BOUNDS[name].words} {fitting[0].bounds[name]}")
    return Read(value)


def _meant_by(text: str, kinds: Kinds) -> Any:
    """The number, boolean or choice that a text spells."""
    number = untyped(text.strip().replace("_", "")) if text.strip("_ ") else None
    if size := only(kinds, "size") and _SIZE.fullmatch(text):
        base = 1024 if size[2].isupper() else 1000
        number = round(float(size[1]) * base ** ("kmgt".index(size[2].lower()) + 1))
    if text.lower() in ("inf", "-inf"):
        number = float(text)
    if type(number) in (int, float) and any(_is_of(number, kind) for kind in kinds if kind.name != "any"):
        return number
    boolean = BOOLEANS.get(text.lower(), _NOTHING)
    if any(_is_of(boolean, kind) for kind in kinds):
        return boolean
    return _NOTHING


def _of_flag(node: Scalar, kinds: Kinds) -> Read:
    look = node.text if node.style == QUOTED or not node.text else untyped(node.text)
    if look == "None" and only(kinds, "null") and look not in choices_in(kinds):
        return Read(None)
    for value in (look, _meant_by(node.text, kinds), node.text):
        if any(_is_of(value, kind) for kind in kinds):
            return _bounded(node, value, kinds)
    return _refused(node, kinds, look)


def _of_argument(node: Argument, kinds: Kinds) -> Read:
    """As argparse converts it, for which `1e3` is no integer."""
    text = node.text
    meanings: list[Any] = [choice for choice in choices_in(kinds) if str(choice) == text]
    for convert, names in ((int, ("int", "size")), (float, ("float",))):
        if only(kinds, *names) and len(text) <= MOST_DIGITS:
            with contextlib.suppress(ValueError):
                meanings.append(convert(text))
    if only(kinds, "size") and _SIZE.fullmatch(text):
        meanings.append(_meant_by(text, kinds))
    if text.lower() in _SWITCH_WORDS and only(kinds, "bool"):
        meanings.append(_SWITCH_WORDS[text.lower()])
    for value in (*meanings, text):
        if any(_is_of(value, kind) for kind in kinds):
            return _bounded(node, value, kinds)
    if text in ("None", "") and only(kinds, "null") and only(kinds, "size", "dict", "group"):
        return Read(None)
    return _refused(node, kinds, text)


def _misread(who: str, theirs: Any, meant: Any, code: str = "misread-value") -> Read:
    found = f'the text "{printable(theirs)}"' if isinstance(theirs, str) else printable(inline(theirs))
    return Read(meant, code, f"{who} reads this as {found}; write {printable(inline(meant))}")


def _in_doubt(node: Scalar, theirs: Any, kinds: Kinds, reading: Reading, who: str) -> Read | None:
    """A value that fits its key, and still is not what it looks like: `1e-4` as text, `010` as 8."""
    if node.style != PLAIN or node.text[:1] not in tuple("+-.0123456789"):
        return None
    look = untyped(node.text.replace("_", ""))
    if type(look) not in (int, float) or look == theirs or not only(kinds, "int", "float", "any"):
        return None
    if isinstance(theirs, str) and reading.converts_text and not only(kinds, "any"):
        return _bounded(node, look, kinds)
    return _misread(who, theirs, look, "doubtful-value")


def _null(node: Scalar, kinds: Kinds, reading: Reading, who: str) -> Read:
    if reading.is_strict:
        return _refused(node, kinds, None)
    message = f"{who} expects {expected(kinds)}, and takes {describe(node)} as None, not as its default"
    return Read(None, "doubtful-value", message)


def _from_text(node: Scalar, kinds: Kinds, reading: Reading, who: str) -> Read:
    meant = _meant_by(node.text, kinds)
    if meant is _NOTHING:
        if node.text == "None" and only(kinds, "null"):
            return Read(None) if reading.makes_text else _misread(who, node.text, None)
        return _refused(node, kinds, node.text)
    read = _bounded(node, meant, kinds)
    needs_a_float = type(read.value) is int and "e" in node.text.lower()  # Python's int() does not read 1e3.
    is_converted = reading.converts_text and not needs_a_float and not (reading.makes_text and isinstance(meant, bool))
    if read.is_refused or is_converted:
        return read
    if meant is True and not reading.is_strict:  # Any text counts as true, so no harm is done.
        return _misread(who, node.text, meant, "doubtful-value")
    return _misread(who, node.text, read.value)


def _from_other(node: Scalar, theirs: Any, kinds: Kinds, reading: Reading, who: str) -> Read:
    """A number, a boolean or a date that its key does not take as such."""
    if node.text in choices_in(kinds) or (only(kinds, "str", "any") and node.text not in ("true", "false")):
        is_kept = not isinstance(theirs, bool) and str(theirs) == node.text
        if is_kept and (reading.makes_text or not reading.is_strict):
            return Read(node.text)
        return _misread(who, theirs, node.text, "misread-value" if reading.is_strict or not is_kept else "")
    if type(theirs) is float and theirs.is_integer() and only(kinds, "int", "size"):
        return _misread(who, theirs, int(theirs))
    if theirs in (0, 1) and only(kinds, "bool"):
        return _misread(who, theirs, bool(theirs)) if reading.makes_text else Read(bool(theirs))
    may_work = only(kinds, "str") if not reading.is_strict else only(kinds, "int", "float") and not reading.makes_text
    if isinstance(theirs, bool) and may_work:
        return Read(theirs, "doubtful-value", f"{describe(node)} is not {expected(kinds)}, though {who} lets it pass")
    return _refused(node, kinds, theirs if isinstance(theirs, (int, float)) else node.text)
