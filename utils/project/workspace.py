"""What the configs of one command share: the project's settings, the files read so far, and the choice of system."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..problems import Origin, did_you_mean, printable, refusal
from ..resolve.pipeline import Policy
from ..sources.files import SCRIPT_SUFFIXES, Files
from ..sources.limits import FILE_BYTES
from ..sources.locate import find
from ..sources.stack import Stack
from ..systems.base import System, new_stack
from ..systems.bundled import bundled_packages
from ..systems.recognition.choice import recognise
from ..systems.registry import is_bundled, system_of

if TYPE_CHECKING:
    from .settings import Project


class Workspace:
    """`schema` is a class, or what `--schema` takes."""

    def __init__(
        self, schema: type | str | None = None, *, allow_unknown: bool = False, search_paths: Sequence[str] = ()
    ) -> None:
        self.files = Files(search_paths)
        self.project = _find_project()
        self._by_glob: dict[str, System] = {}
        self._configured: dict[System, System] = {}
        self._releases: dict[str, str] = {}
        self._is_online = False
        if self.project:
            _register_systems(self.project)
        self.given = _given_system(schema)
        self.policy = Policy(allow_unknown)
        self._project_codes: dict[str, Origin] = {}
        if self.project:
            listed = enumerate(self.project.settings.ignore)
            self._project_codes = {code: self.project.origin(f"ignore.{index}") for index, code in listed}
            for package, version in self.project.settings.releases.items():
                self._name_release(package, version, self.project.origin(f"releases.{package}"))

    def use(self, releases: Sequence[str], *, is_online: bool) -> None:
        """Each of the releases is `package=version`, or several of those with commas."""
        self._is_online = is_online
        for named in (named for text in releases for named in text.split(",")):
            package, _, version = named.partition("=")
            self._name_release(package.strip(), version.lstrip("= "), Origin("--release"))

    def _name_release(self, written: str, version: str, origin: Origin) -> None:
        package = re.sub(r"[-_]", "", written.lower())
        if package in ("megatroncore", "megatronlm"):
            package = "megatron"
        if package not in bundled_packages():
            hint = did_you_mean(package, bundled_packages()) or f"; the packages are {', '.join(bundled_packages())}"
            raise refusal("usage", f'runcard knows no releases of "{printable(written)}"{hint}', origin)
        if not re.fullmatch(r"v?\d{1,9}\.\d{1,9}[\w.+-]*", version):
            raise refusal("usage", f"{package} needs a version with two numbers or more, as in {package}=1.2", origin)
        self._releases[package] = version.removeprefix("v")

    def ignore(self, lists: Sequence[str]) -> None:
        """Leave out the project's codes and these, each of which may be several with commas.

        A code that no problem has is refused, since it would ignore nothing. A user's class may have codes of its own.
        """
        codes = self._project_codes | {code.strip(): Origin("--ignore") for text in lists for code in text.split(",")}
        if codes:
            from ..checking.catalogue import verify_codes

            has_schemas = self.project is not None and bool(self.project.settings.schemas)
            verify_codes(codes, may_be_custom=has_schemas or self.has_users_class)
        self.policy = self.policy._replace(ignore=frozenset(codes))

    @property
    def has_users_class(self) -> bool:
        return self.given is not None and not is_bundled(self.given)

    def system_for(self, names: Sequence[str]) -> System:
        """The one that was given, else that of the last file which has a glob, else the one that the files are for."""
        system = self._chosen(names)
        if not self._releases and not self._is_online:
            return system
        if system not in self._configured:
            self._configured[system] = system.configured(self._releases, is_online=self._is_online)
        return self._configured[system]

    def _chosen(self, names: Sequence[str]) -> System:
        if self.given:
            return self.given
        for name in reversed(names):
            if self.project and (glob := self.project.glob_for(find(name) or name)):
                return self._system_of_glob(self.project, glob)
        if scripts := [name for name in names if name.lower().endswith(SCRIPT_SUFFIXES)]:
            from ..systems.whole.scripts import system_of_script

            return system_of_script(scripts[-1], self.files)
        return recognise(names, self.files)

    def _system_of_glob(self, project: Project, glob: str) -> System:
        if glob not in self._by_glob:
            from .schemas import find_system

            origin = project.origin(f"schemas.{glob}")
            self._by_glob[glob] = find_system(project.settings.schemas[glob], origin, project.folder)
        return self._by_glob[glob]

    def stack(self, system: System, names: Sequence[str], preset: str | None, *, needs_preset: bool = True) -> Stack:
        stack = new_stack(system, self.files)
        stack.add_files(names, preset, needs_preset=needs_preset)
        return stack


def _given_system(schema: type | str | None) -> System | None:
    if isinstance(schema, str):
        from .schemas import find_system

        return find_system(schema)
    if schema is None:
        return None
    return system_of(schema)


def _register_systems(project: Project) -> None:
    for index, where in enumerate(project.settings.systems):
        from .schemas import import_module

        import_module(where, project.origin(f"systems.{index}"), project.folder)


def _find_project() -> Project | None:
    """The nearest pyproject.toml that has settings of ours, in the working folder or above it."""
    try:
        folder, below = os.getcwd(), ""
    except OSError:  # It has been removed.
        return None
    while folder != below:
        path = os.path.join(folder, "pyproject.toml")
        if _mentions_us(path):
            from .settings import Project

            if (project := Project(path)).is_configured:
                return project
        folder, below = os.path.dirname(folder), folder
    return None


def _mentions_us(path: str) -> bool:
    """Most projects have no settings, and need not wait for a TOML parser. Another tool's mistake is not ours."""
    try:
        with open(path, "rb") as file:
            text = file.read(FILE_BYTES)
    except OSError:
        return False
    key = rb"""^[ \t]*\[*[ \t]*(?:["']?tool["']?[ \t]*\.[ \t]*)?["']?runcard["']?[ \t]*[].=]"""
    return b"runcard" in text and re.search(key, text.removeprefix(codecs.BOM_UTF8), re.MULTILINE) is not None
