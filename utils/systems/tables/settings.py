"""The config that a table's system gives, and how it is made from the merged layers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ...keytables.reading import Reader
from ...problems import Problem, refusal
from ...resolve.lookup import Implies
from ...resolve.validate import locate
from ...rules.rule import DoubtfulError, UnknownError
from ...rules.runner import run_rules
from ...schema.dialect import FOREIGN
from ...schema.fields import CODE_ONLY, TRANSPARENT
from ...schema.paths import is_index
from ...sources.files import Files
from ...sources.nodes import Table
from ...sources.stack import Stack
from ..registry import system_of
from .view import DEVICES, JobContext, View

if TYPE_CHECKING:
    from .system import TableSystem

T = TypeVar("T")
DIALECT = FOREIGN._replace(has_references=False, runs_code=False)


@dataclass
class Settings(Implies):
    """A framework's settings. Only those that were written are here, under the names that they were written with."""

    values: dict[str, Any] = field(metadata={TRANSPARENT: True})
    view: View = field(metadata={CODE_ONLY: True}, repr=False, compare=False)
    not_checked: dict[str, str] = field(default_factory=dict, metadata={CODE_ONLY: True}, repr=False, compare=False)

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


def build(system: TableSystem, context: JobContext, stack: Stack, tree: Table) -> tuple[Settings, list[Problem]]:
    own = tree.entries.get("values")
    reader = Reader(system, own if isinstance(own, Table) else Table({}, tree.origin))
    settings = system.root(reader.read(), View(system, reader, context, stack.files))
    start, problems = context.job, reader.problems
    if not stack.complete or (start and start.more_flags):  # What is not seen may set a missing key.
        problems = [problem for problem in problems if problem.code != "missing-key"]
    settings.not_checked |= system.outside_the_tables()
    if stack.complete and stack.dialect.validates:
        with settings.view.with_more_flags():
            broken = run_rules(system.name, system.rules, settings.view, settings.not_checked)
            problems += [locate(problem, settings, (), tree) for problem in broken]
            problems += _of_the_job(settings)
    if start:
        from ..whole.links import softened

        problems = [softened(problem, start) for problem in problems]
    if stack.complete and settings.view.parts:
        from ..whole.links import of_parts

        problems += of_parts(settings.view, settings.not_checked)
    return settings, problems


def _of_the_job(settings: Settings) -> Iterator[Problem]:
    view = settings.view
    models = [view.entries[key].value for key in view.system.model_keys if key in view.entries]
    is_local = any(
        isinstance(name, str) and (name[:1] in "./~" or os.path.exists(name.partition("/")[0])) for name in models
    )
    if is_local or view.context.job or not view.entries.keys().isdisjoint(view.system.links):
        from ..whole.links import whole_job

        yield from whole_job(view, settings.not_checked)
