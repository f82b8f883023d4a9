"""How a family's config.json is read, where it differs from the usual."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .options import Options


class Keys:
    """Keys that have a dot, or are among the `model` section's, are ours. The others are a config.json's.

    options    names that only this family reads, apart by spaces. They are kept in `model.options`.
    defaults   for names that transformers reads although its config class has no field for them.
    names      our key: the name that the file has for it here, or "" if the family takes no notice of it.
    derived    our key: how to work it out from the file. One in `model.options` is written `options.NAME`.
    refused    a name: its usual value. Any other adds weights that the blocks lack.
    like       the type whose config class stands in, where transformers has none.
    """

    def __init__(
        self,
        options: str = "",
        *,
        defaults: Mapping[str, Any] | None = None,
        names: Mapping[str, str] | None = None,
        derived: Mapping[str, Callable[[Options], Any]] | None = None,
        refused: Mapping[str, Any] | None = None,
        like: str = "",
    ) -> None:
        self.options = options.split()
        self.defaults = dict(defaults or {})
        self.names = dict(names or {})
        self.derived = dict(derived or {})
        self.refused = dict(refused or {})
        self.like = like

    def over(self, usual: Mapping[str, Any]) -> dict[str, Any]:
        """Its defaults over those of a config class. A null one only says that the name is read."""
        return {**self.defaults, **usual} | {name: value for name, value in self.defaults.items() if value is not None}

    def plus(self, more: Keys) -> Keys:
        return Keys(
            " ".join(dict.fromkeys(self.options + more.options)),
            defaults=self.defaults | more.defaults,
            names=self.names | more.names,
            derived=self.derived | more.derived,
            refused=self.refused | more.refused,
            like=more.like or self.like,
        )
