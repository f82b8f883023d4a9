"""The config that a table's system gives, and how it is made from the merged layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ...keytables.levels import Level
from ...keytables.reading import Reader
from ...problems import refusal
from ...resolve.lookup import Implies
from ...rules.rule import DoubtfulError, UnknownError
from ...schema.dialect import FOREIGN
from ...schema.fields import CODE_ONLY, TRANSPARENT
from ...schema.paths import is_index
from ...sources.files import Files
from ...sources.nodes import Table
from ..registry import system_of
from .view import DEVICES, View

if TYPE_CHECKING:
    from ..context import JobContext
    from .system import TableSystem

T = TypeVar("T")
DIALECT = FOREIGN._replace(has_references=False, runs_code=False)


@dataclass
class Settings(Implies):
    """A framework's settings. Only those that were written are here, under the names that they were written with."""

    values: dict[str, Any] = field(metadata={TRANSPARENT: True})
    view: View = field(metadata={CODE_ONLY: True}, repr=False, compare=False)

    def implied(self, path: str) -> Any:
        parts = path.removeprefix("--").replace("-", "_").split(".")
        matches = [self.view.root.follow(parts[:length]) for length in range(1, len(parts) + 1)]
        names = (
            match.name if match and not is_index(part) else part for part, match in zip(parts, matches, strict=True)
        )
        if entry := self.view.entries.get(".".join(names)):
            return entry.value
        if matches[-1] is None or any(map(is_index, parts)):
            return MISSING
        return None if matches[-1].default is MISSING else matches[-1].default

    def spelt_like(self, other: Any) -> Settings:
        if not isinstance(other, Settings):
            return self
        return type(self)(_respelt(self.values, other.values, self.view.root), self.view)

    @property
    def parameters(self) -> int:
        return answer(lambda: self.view.system.parameters(self.view))

    @property
    def global_batch_size(self) -> int:
        return answer(lambda: int(self.view["global_batch_size"]))

    @property
    def devices(self) -> int:
        return answer(lambda: int(self.view[DEVICES]))

    def __reduce__(self) -> tuple[Any, ...]:
        """A view holds the tables and the rules, so a copy makes its own from the same layers."""
        view = self.view
        return _restored, (type(self), self.values, view.system.levels.named, view.tree, view.context, view.files.paths)


def _respelt(values: dict[str, Any], example: dict[str, Any], level: Level) -> dict[str, Any]:
    """Return the values, with each key under the name that the example has for it."""
    spellings = {match.name: key for key in example if (match := level.match(key))}
    respelt = {}
    for key, value in values.items():
        match = level.match(key)
        if match and match.name in spellings:
            key, inner = spellings[match.name], level.below(match)
            if inner and isinstance(value, dict) and isinstance(example[key], dict):
                value = _respelt(value, example[key], inner)
        respelt[key] = value
    return respelt


def _restored(
    cls: type[Settings],
    values: dict[str, Any],
    releases: Mapping[str, str],
    tree: Table,
    context: JobContext,
    paths: dict[str, str],
) -> Settings:
    system = cast("TableSystem", system_of(cls).configured(releases, is_online=False))
    system = system.as_started(context.job)
    reader, files = Reader(system, tree), Files()
    reader.read()
    files.paths = paths
    return cls(values, View(system, reader, context, files))


def answer(compute: Callable[[], T], code: str = "not-computed") -> T:
    """A computed value, or a ConfigError that says why there is none."""
    try:
        return compute()
    except UnknownError as error:
        raise refusal(code, error.reason) from None
    except DoubtfulError as error:
        raise refusal(code, f"it rests on {error}, which has a problem") from None
