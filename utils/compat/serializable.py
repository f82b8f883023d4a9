"""The base class of Graphcore's configs, which had the methods of simple-parsing's `Serializable`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

from ..cli.output import report
from ..jobs.loading import Loader
from ..output.dump import as_text
from ..output.write import write_file
from ..problems import ConfigError
from ..resolve.pipeline import Policy
from ..resolve.readable import readable
from ..schema.adapters import is_section
from ..schema.paths import RESERVED_TAG
from ..schema.sections import section_of
from ..schema.subclasses import full_name
from ..systems import config as configs
from ..systems.base import File
from ..systems.config import save
from ..systems.registry import system_of

T = TypeVar("T", bound="Config")
Function = Callable[..., Any]


class Config(configs.Config):
    """As in the original, loading only warns of unknown keys and leaves `validate()` to the caller.

    `drop_extra_fields` is accepted, and makes no difference. `allow_unknown=False` gives runcard's own checks.
    """

    __slots__ = ()

    def to_dict(self, dict_factory: Function = dict, recurse: bool = True, save_dc_types: bool = False) -> Any:
        """An object that no file could hold, which a program has assigned, is given as its text."""
        try:
            data = super().to_dict()
        except ConfigError:
            data = readable(self)
        return _finished(data, self, dict_factory, save_dc_types)

    def dumps(self, dump_fn: Function = json.dumps, **options: Any) -> str:
        return str(dump_fn(self.to_dict(), **options))

    def dumps_json(self, dump_fn: Function = json.dumps, **options: Any) -> str:
        return self.dumps(dump_fn, **options)

    def dumps_yaml(self, dump_fn: Function | None = None, **options: Any) -> str:
        if dump_fn or options:
            import yaml

            return self.dumps(dump_fn or yaml.dump, **options)
        try:
            return super().dumps_yaml()
        except ConfigError:  # These programs dump a config to log it, after assigning what they like.
            return as_text(self.to_dict(), "yaml")

    def dump(self, fp: IO[str], dump_fn: Function = json.dump, **options: Any) -> None:
        dump_fn(self.to_dict(), fp, **options)

    def dump_json(self, fp: IO[str], dump_fn: Function = json.dump, **options: Any) -> None:
        self.dump(fp, dump_fn, **options)

    def dump_yaml(self, fp: IO[str], dump_fn: Function | None = None, **options: Any) -> None:
        if dump_fn:
            self.dump(fp, dump_fn, **options)
        else:
            fp.write(self.dumps_yaml(**options))

    def save_json(self, path: File, **options: Any) -> None:
        self._save(path, "json", self.dumps_json, options)

    def save_yaml(self, path: File, dump_fn: Function | None = None, **options: Any) -> None:
        self._save(path, "yaml", self.dumps_yaml, options)

    def _save(self, path: File, format: str, dumps: Function, options: dict[str, Any]) -> None:
        if options.pop("save_dc_types", False):
            write_file(path, as_text(self.to_dict(save_dc_types=True), format))
        elif options:
            write_file(path, dumps(**options))
        else:
            save(self, path, format)

    @classmethod
    def from_dict(
        cls: type[T],
        data: Mapping[str, Any],
        drop_extra_fields: bool | None = None,
        *,
        allow_unknown: bool | None = None,
    ) -> T:
        if allow_unknown is not None:
            return super().from_dict(data, allow_unknown=allow_unknown)
        loader = _lenient_loader(cls)
        loader.stack.dialect = loader.stack.dialect._replace(has_references=False)
        loader.add_values(data or {}, "from_dict")
        return _made(cls, loader)

    @classmethod
    def load(
        cls: type[T],
        *files: Any,
        drop_extra_fields: bool | None = None,
        load_fn: Function | None = None,
        **options: Any,
    ) -> T:
        """The original's second argument is `drop_extra_fields`, and its first is called `path`."""
        sources = [file for file in (options.pop("path", None), *files) if not isinstance(file, (bool, type(None)))]
        if "allow_unknown" in options:
            return super().load(*sources, **options)
        if load_fn and isinstance(sources[0], (str, os.PathLike)):
            with open(sources[0], encoding="utf-8") as file:
                return cls.from_dict(load_fn(file))
        if sources and hasattr(sources[0], "read"):
            if load_fn:
                return cls.from_dict(load_fn(sources[0]))
            return cls.loads_yaml(sources[0].read())
        loader = _lenient_loader(cls)
        overrides = options.pop("overrides", None)
        loader.add_given(sources, **options)
        loader.add_values(overrides or {}, "overrides")
        return _made(cls, loader)

    @classmethod
    def load_json(cls: type[T], path: Any, drop_extra_fields: bool | None = None, load_fn: Function | None = None) -> T:
        return cls.load(path, load_fn=load_fn)

    @classmethod
    def load_yaml(cls: type[T], path: Any, drop_extra_fields: bool | None = None, load_fn: Function | None = None) -> T:
        return cls.load(path, load_fn=load_fn)

    @classmethod
    def loads(cls: type[T], s: str, drop_extra_fields: bool | None = None, load_fn: Function | None = None) -> T:
        """YAML's reader takes JSON too."""
        if load_fn:
            return cls.from_dict(load_fn(s))
        loader = _lenient_loader(cls)
        loader.stack.add_text(s, "<text>")
        return _made(cls, loader)

    @classmethod
    def loads_json(cls: type[T], s: str, drop_extra_fields: bool | None = None, load_fn: Function | None = None) -> T:
        return cls.loads(s, load_fn=load_fn)

    @classmethod
    def loads_yaml(cls: type[T], s: str, drop_extra_fields: bool | None = None, load_fn: Function | None = None) -> T:
        return cls.loads(s, load_fn=load_fn)


def _lenient_loader(cls: type) -> Loader:
    loader = Loader(system_of(cls))
    loader.stack.dialect = loader.stack.dialect._replace(validates=False)
    return loader


def _made(cls: type[T], loader: Loader) -> T:
    resolved = loader.resolve(Policy(allow_unknown=True))
    report(resolved.problems)
    config: T = resolved.config
    return config


def _finished(data: Any, value: Any, dict_factory: Function, names_classes: bool) -> Any:
    """Each section's data in a mapping of the caller's kind, and with its class's name if that is wanted."""
    if not is_section(value) or not isinstance(data, dict):
        return data
    finished = dict_factory()
    if names_classes:
        finished[RESERVED_TAG] = full_name(type(value))
    fields = section_of(type(value)).fields
    for key, item in data.items():
        if key in fields:
            finished[key] = _finished(item, getattr(value, key, None), dict_factory, names_classes)
        elif not names_classes:
            finished[key] = item
    return finished
