"""Which system some files are written for. "None of ours" is an answer too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ...problems import ConfigError, Origin, closest, refusal
from ...sources.files import Files
from ...sources.nodes import Scalar, Table
from ...sources.presets import EXTENDS
from ...sources.stack import Stack
from ..base import System
from ..bundled import bundled_systems, default_system, signs_of, systems_with_tables
from ..model_files import is_model_file
from ..registry import formats, system_named, system_names
from .likeness import Likeness

NOT_RECOGNISED = "not-recognised"
_LEAST_CONFIDENCE = 2
_LEAST_SHARE = 0.5  # Of the files' keys, that their system knows.
_LEAST_SHARE_AGAINST_A_KIND = 0.7  # Where a file also has the keys of another program.
_LEAST_SHARE_WITHOUT_SIGNS = 0.8
_SURE_RIVAL = 0.7  # A share that keeps files from a system with a table.
_MOST_GUESSES = 60
_FEW_GUESSES = 4


class NotRecognisedError(ConfigError):
    reason = ""


def recognise(names: Iterable[str], files: Files) -> System:
    """Raises a ConfigError if the files are no system's. Empty and unreadable ones go to the default system."""
    names = list(names)
    layers = [layer for layer in _outline(names, files).layers if not is_model_file(layer)]
    keys = _keys_of(layers)
    keys |= {"*" + os.path.splitext(name)[1].lower() for name in names}  # A missing file has a suffix too.
    # A bundled system is only asked, and so imported, if one of its signs is there.
    with_classes = [name for name in system_names() if name not in systems_with_tables()]
    asked = [name for name in with_classes if name not in bundled_systems() or not keys.isdisjoint(signs_of(name))]
    if with_a_table := _with_a_table(layers, keys, asked):
        return with_a_table
    confidence = {name: system_named(name).recognise(keys) for name in asked}
    sure = [name for name in asked if confidence[name] >= _LEAST_CONFIDENCE]
    for name in dict.fromkeys([*sorted(sure, key=confidence.__getitem__, reverse=True), default_system()]):
        system = system_named(name)
        if any(f"*.{format}" in keys for format in system.formats) or _fits(system, layers):
            return system
    # A file that only overrides a few values may have no sign.
    shares = {name: Likeness(system_named(name).schema(), layers, _FEW_GUESSES).whole.share for name in with_classes}
    best = max(shares, key=shares.__getitem__)
    if shares[best] >= _LEAST_SHARE_WITHOUT_SIGNS:
        return system_named(best)
    from .tables import without_signs

    if with_a_table := without_signs(layers):
        return with_a_table
    if _is_one_line(layers):  # That says too little, and is one problem either way.
        return system_named(default_system())
    raise _not_recognised(layers[-1], None)


def _with_a_table(layers: list[Table], keys: set[str], rivals: list[str]) -> System | None:
    """A system with a table, unless one of the `rivals` or the default system knows the files as well."""
    spellings = keys | {key.replace("-", "_") for key in keys}
    if all(spellings.isdisjoint(signs_of(name)) for name in systems_with_tables()):
        return None
    from .tables import best_claim

    claim = best_claim(layers, keys)
    if claim is None:
        return None
    if claim.is_sure:  # No bundled class has those signs, though a user's own system may.
        rivals = [name for name in rivals if name not in bundled_systems()]
    else:
        rivals = [*rivals, default_system()]
    for system in map(system_named, rivals):
        is_asked = system.name in bundled_systems() or system.recognise(keys) >= _LEAST_CONFIDENCE
        if is_asked and Likeness(system.schema(), layers, _FEW_GUESSES).whole.share >= min(claim.share, _SURE_RIVAL):
            return None
    return claim.system


def _is_one_line(layers: list[Table]) -> bool:
    """Whether YAML files set one single value in all."""
    nodes = [node for layer in layers for node in layer.entries.values()]
    while len(nodes) == 1 and isinstance(nodes[0], Table):
        nodes = list(nodes[0].entries.values())
    is_yaml = not layers[-1].origin.source.lower().endswith((".json", ".toml"))
    return is_yaml and len(nodes) == 1 and isinstance(nodes[0], Scalar)


def _fits(system: System, layers: list[Table]) -> bool:
    """Raises a ConfigError for a file that is plainly another program's."""
    if Likeness(system.schema(), layers).whole.share == 1:
        return True
    from .other_programs import kind_of

    for layer in layers:
        if kind := kind_of(layer):
            alone = Likeness(system.schema(), [layer])
            if alone.whole.share < _LEAST_SHARE_AGAINST_A_KIND and not alone.is_certain:
                raise _not_recognised(layer, kind)
    likeness = Likeness(system.schema(), layers, _MOST_GUESSES)
    return likeness.whole.share >= _LEAST_SHARE or likeness.has_own_section or likeness.is_certain


def _not_recognised(file: Table, kind: str | None) -> ConfigError:
    reason = "its keys are not those of any system of runcard's"
    if kind:
        reason = f"it looks like {kind}, which runcard has no system for"
    message = f"not recognised: {reason}; --schema names a class or a system to read it by"
    error = NotRecognisedError(refusal(NOT_RECOGNISED, message, Origin(file.origin.source)).problems)
    error.reason = f"not recognised: {reason}"
    return error


def may_be_ours(text: str) -> bool:
    """For a file that cannot be parsed: whether a mistake in one of ours could be the cause."""
    code = re.sub(r"(?m)^\s*#.*", "", text).strip()
    keys = set(re.findall(r'(?m)^(?:\{\s*|- ?|\s+(?="))?"?([A-Za-z_][\w-]*)[\w.-]*"?\s*[:=]', code)[:200])
    if not keys:
        return not code.startswith(("[", "- "))
    if any(len(keys & signs_of(name)) > 1 for name in systems_with_tables()):
        return True
    with_classes = [name for name in system_names() if name not in systems_with_tables()]
    ours = {key for name in with_classes for key in system_named(name).schema().key_names()}
    known = [key for key in keys if key == EXTENDS or closest(key, ours, 0.75)]
    has_signs = any(re.search(rf"\b{word}:", code) for word in ("execution", "hidden_size"))  # As in a preset.
    return has_signs or len(known) >= _LEAST_SHARE * len(keys)


def _outline(names: Iterable[str], files: Files) -> Stack:
    """Files as they are before any schema is known. One in a system's own format stands as the key `*.suffix`."""

    def read(path: str, name: str, stack: Stack) -> list[Table] | None:
        suffix = os.path.splitext(path)[1].lower()
        nothing = Table({}, Origin(name))
        if suffix.removeprefix(".") in formats():
            return [Table({f"*{suffix}": nothing}, Origin(name))]
        return None

    stack = Stack(None, files, reader=read)
    stack.add_files(names)
    return stack


def _keys_of(layers: list[Table]) -> set[str]:
    """The top-level keys, and the paths of two parts."""
    keys = set()
    for layer in layers:
        for key, node in layer.entries.items():
            keys |= {key.partition(".")[0], ".".join(key.split(".")[:2])}
            if isinstance(node, Table):
                keys |= {f"{key}.{inner.partition('.')[0]}" for inner in node.entries}
                keys |= {inner for inner in node.entries if inner.startswith("--")}  # Flags, under any heading.
    return keys
