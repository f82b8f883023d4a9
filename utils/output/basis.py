"""What computed values rest on beside the user's own: defaults of ours, and keys that were dropped."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..problems import DEFAULT, counted
from ..resolve.lookup import is_computed, origin_of, reach
from ..resolve.provenance import TREES
from ..resolve.readable import inline, readable

# Given a config and a computed value's name, the keys that it reads whose defaults are a guess.
Assumed = Callable[[Any, str], Sequence[str]]
_MOST_NAMED = 5


class Remark(str):
    """Among those keys: words that follow the value's name in a note, such as who worked it out."""


class Basis(NamedTuple):
    defaults: dict[str, dict[str, Any]]  # For each computed value that rests on any, the defaults by their paths.
    dropped: Sequence[str]
    remarks: Sequence[str] = ()

    def notes(self) -> list[str]:
        lines = list(self.remarks)
        for name, values in self.defaults.items():
            listed = ", ".join(f"{path} = {inline(value)}" for path, value in values.items())
            lines.append(f"{name} rests on runcard's {'default' if len(values) == 1 else 'defaults'} {listed}")
        if self.dropped:
            listed = ", ".join(self.dropped[:_MOST_NAMED])
            if len(self.dropped) > _MOST_NAMED:
                listed += ", ..."
            lines.append(f"computed values leave out {counted(len(self.dropped), 'dropped key')}: {listed}")
        return lines

    def data(self) -> dict[str, Any]:
        """To be merged into a JSON object. It is empty if there is nothing to say."""
        if not self.defaults and not self.dropped and not self.remarks:
            return {}
        defaults = {path: value for values in self.defaults.values() for path, value in values.items()}
        rests_on = {"defaults": defaults, "dropped_keys": list(self.dropped)}
        if self.remarks:
            rests_on["remarks"] = list(self.remarks)
        return {"rests_on": rests_on}


NOTHING = Basis({}, ())


def basis_of(config: Any, names: Iterable[str], assumed: Assumed) -> Basis:
    """For some computed values of the very object that was resolved."""
    names, trees = list(names), TREES.recall(config)
    if trees is None or not names:
        return NOTHING
    defaults, remarks = {}, []
    for name in names:
        keys = assumed(config, name)
        remarks += [f"{name} {key}" for key in keys if isinstance(key, Remark)]
        unset = [key for key in keys if not isinstance(key, Remark) and origin_of(trees.written, key) is DEFAULT]
        if unset:
            defaults[name] = {key: readable(reach(config, key)[0]) for key in unset}
    return Basis(defaults, list(dict.fromkeys(trees.dropped)), remarks)


def basis_at(config: Any, path: str, assumed: Assumed) -> Basis:
    """What the value at a path rests on, if it is a computed one."""
    if path and is_computed(config, path):
        return basis_of(config, [path], assumed)
    return NOTHING


def joined(*bases: Basis) -> Basis:
    defaults: dict[str, dict[str, Any]] = {}
    for basis in bases:
        for name, values in basis.defaults.items():
            defaults[name] = defaults.get(name, {}) | values
    dropped = dict.fromkeys(key for basis in bases for key in basis.dropped)
    remarks = dict.fromkeys(remark for basis in bases for remark in basis.remarks)
    return Basis(defaults, list(dropped), list(remarks))
