"""Which system with a table some files are for, by their top-level keys."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...sources.nodes import Table
from ..bundled import signs_of, systems_with_tables
from ..registry import system_named
from ..tables.system import TableSystem
from .other_programs import kind_of

_SURE_SHARE = 0.9
_LEAST_SHARE = 0.5
_SIGNS_OF_A_SCRIPT = 4  # With so many, a script may have added any number of keys.
_MOST_GUESSES = 12
_FEW_KEYS = 40


class Claim(NamedTuple):
    """`share` is the part of the top-level keys that the system knows."""

    share: float
    signs: int
    system: TableSystem

    @property
    def is_sure(self) -> bool:
        return self.share >= _SURE_SHARE and self.signs > 1


def _system(name: str) -> TableSystem:
    system = system_named(name)
    assert isinstance(system, TableSystem)
    return system


def _strangers(system: TableSystem, keys: Collection[str]) -> list[str]:
    level = system.whole_level()
    return [key for key in keys if not any(group.name_of(key) for group in level.groups) and not system.is_retired(key)]


def _share(system: TableSystem, keys: Collection[str]) -> float:
    """A misspelt or misplaced key counts as nearly known."""
    if not keys:
        return 0
    strangers = _strangers(system, keys)
    lacking = float(len(strangers))
    if lacking > (1 - _SURE_SHARE) * len(keys):
        from ...keytables.nearness import guess

        for key in strangers[:_MOST_GUESSES]:
            if (near := guess(key, system.top_level_names())) and near.is_sure:
                lacking -= 0.9
            elif key in system.whole_level().places:
                lacking -= 0.5
    return 1 - lacking / len(keys)


def _is_another_programs(system: TableSystem, layers: Sequence[Table]) -> bool:
    """Many trainers share Trainer's keys. Their other keys tell them apart."""
    for layer in layers:
        strangers = _strangers(system, layer.entries)
        if strangers and kind_of(Table({key: layer.entries[key] for key in strangers}, layer.origin)):
            return True
    return False


def best_claim(layers: Sequence[Table], signs: Collection[str]) -> Claim | None:
    """Among the systems that have one of these signs. Of two that know as much, the one with more signs wins."""
    spellings = {*signs, *(sign.replace("-", "_") for sign in signs)}
    claims = []
    for name in systems_with_tables():
        if count := len(signs_of(name) & spellings):
            keys = {key for layer in layers for key in _system(name).keys_in(layer)}
            claim = Claim(_share(_system(name), keys), count, _system(name))
            if claim.share >= _LEAST_SHARE or count >= _SIGNS_OF_A_SCRIPT:
                claims.append(claim)
            if claim.is_sure:
                break
    best = max(claims, key=lambda claim: claim[:2], default=None)
    return None if best is None or _is_another_programs(best.system, layers) else best


def without_signs(layers: Sequence[Table]) -> TableSystem | None:
    """For a file whose one sign may be the very key that is misspelt."""
    keys = {key for layer in layers for key in layer.entries}
    if not 0 < len(keys) <= _FEW_KEYS:
        return None
    from ...keytables.nearness import guess

    def has_a_misspelt_sign(name: str) -> bool:
        guesses = (guess(key, tuple(sorted(signs_of(name)))) for key in keys)
        return any(near and near.is_sure for near in guesses)

    fitting = [
        name
        for name in systems_with_tables()
        if has_a_misspelt_sign(name) and _share(_system(name), keys) >= _SURE_SHARE
    ]
    return _system(fitting[-1]) if fitting else None
