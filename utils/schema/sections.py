"""A dataclass, read once into a Section of Fields. The class itself is never changed."""

from __future__ import annotations

import dataclasses
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any

from ..problems import ConfigError, KeyPath, Problem, refusal
from .annotations import AnnotationReader, Unsupported, bounded, literal
from .dialect import PLAIN, Dialect
from .scalars import BOUNDS
from .types import ANY, Type, union, with_leaves

if TYPE_CHECKING:
    from .rules import Rule

# Metadata that the bundled systems put on their fields. See the attributes of Field with these names.
OMIT_NULL = "runcard.omit_null"
TRANSPARENT = "runcard.transparent"
FLAG_PREFIX = "runcard.flag_prefix"

_sections: dict[type, Section] = {}


class Field:
    """One field. Its metadata may come from runcard's `field()` or from simple-parsing's."""

    help: str | None = None
    aliases: tuple[str, ...] = ()
    on_command_line = True
    const: Any = MISSING  # What the flag means without a value.
    saved = True  # False: left out of dumps.
    omit_null = False  # Left out of dumps while null, for a framework that refuses null here.
    transparent = False  # Paths leave out this field's name, and go straight on to the keys in it.
    flag_prefix = ""  # With "x", the flag `--x.KEY=VALUE` sets one key of this dict, in its Codec's notation.

    def __init__(self, declared: dataclasses.Field[Any], type_: Type) -> None:
        self.name = declared.name
        self.type = type_
        self.default = declared.default
        self.factory: Any = None if declared.default_factory is MISSING else declared.default_factory
        self.required = self.default is MISSING and self.factory is None
        if declared.metadata:
            self._read(declared.metadata)
        self.settled = self._is_settled()

    def _read(self, metadata: Mapping[str, Any]) -> None:
        notes = {**metadata, **metadata.get("custom_args", {})}
        self.help = notes.get("help")
        self.aliases = _names(notes.get("alias"))
        self.on_command_line = notes.get("cmd", True)
        self.const = False if notes.get("action") == "store_false" else notes.get("const", MISSING)
        self.saved = notes.get("to_dict", True)
        self.omit_null = notes.get(OMIT_NULL, False)
        self.transparent = notes.get(TRANSPARENT, False)
        self.flag_prefix = notes.get(FLAG_PREFIX, "")
        self.type = bounded(self.type, {name: notes[name] for name in BOUNDS if name in notes})
        if notes.get("choices") and "choice_dict" not in notes:
            choices = notes["choices"]
            self.type = with_leaves(self.type, lambda t: literal(choices) if t.kind in ("str", "int", "float") else t)

    def _is_settled(self) -> bool:
        """Whether converting the default could neither change nor refuse it, so the class may apply it by itself."""
        if self.default is None:
            return "none" in self.type.kinds
        if type(self.default) is not self.type.python or not self.type.is_scalar or self.type.bounds:
            return False
        return not (self.type.takes_text and "${" in str(self.default))

    def default_value(self) -> Any:
        """A fresh default, or MISSING."""
        return self.factory() if self.factory else self.default

    def path(self, parent: KeyPath) -> KeyPath:
        return parent if self.transparent else (*parent, self.name)


class Section:
    """A dataclass: its fields in order, what it says about its older keys, and what its system says about it."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.name = cls.__name__
        self.type = Type("section", cls, section=self)
        self.fields: dict[str, Field] = {}
        self.computed: set[str] = set()  # Fields with init=False.
        self.moved: dict[str, str] = dict(getattr(cls, "moved_keys", {}))
        retired = getattr(cls, "retired_keys", {})
        if not isinstance(retired, Mapping):
            retired = dict.fromkeys(_names(retired), "")
        self.retired: dict[str, str] = dict(retired)  # Each key, with the reason.
        self.is_claimed = False
        self.dialect = PLAIN
        self.rules: tuple[Rule, ...] = ()
        self.markers: frozenset[str] = frozenset()
        for base in cls.__mro__[1:]:
            if base in _sections and _sections[base].is_claimed:
                self.claim(_sections[base].dialect, _sections[base].rules)
                break

    def claim(self, dialect: Dialect, rules: Sequence[Rule]) -> None:
        """Make this a section of a system. A subclass is one too."""
        self.is_claimed = True
        self.dialect = dialect
        self.rules = tuple(rules)
        marked = (keys for cls, keys in dialect.markers.items() if issubclass(self.cls, cls))
        self.markers = frozenset(next(marked, ()))

    def key(self, written: str) -> str:
        """A key as the class spells it: hyphens may stand for underscores."""
        if written in self.fields or "-" not in written:
            return written
        key = written.replace("-", "_")
        return key if self.knows(key) else written

    def knows(self, key: str) -> bool:
        if key in self.fields:
            return True
        return any(key == old.partition(".")[0] for old in (*self.moved, *self.retired))

    def transparent_fields(self) -> list[Field]:
        return [field for field in self.fields.values() if field.transparent]


def sections_in(type_: Type, seen: set[Section]) -> Iterator[Section]:
    """Every section that a value of this type may hold, at any depth, except those already seen."""
    inner = list(type_.members)
    if type_.section and type_.section not in seen:
        seen.add(type_.section)
        yield type_.section
        inner = [field.type for field in type_.section.fields.values()]
    for member in inner:
        if member.holds_sections:
            yield from sections_in(member, seen)


def section_of(cls: Any) -> Section:
    """The schema of a dataclass, with every class below it."""
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        name = getattr(cls, "__qualname__", repr(cls))
        raise refusal("bad-schema", f"{name} is not a dataclass; decorate its class with @dataclass")
    if cls not in _sections:
        reader = _SchemaReader()
        section = reader.section(cls)
        if reader.problems:
            raise ConfigError(reader.problems)
        # Published whole, so that another thread never sees a section that is half read.
        for found, read in reader.sections.items():
            _sections.setdefault(found, read)
        return _sections.get(cls, section)
    return _sections[cls]


class _SchemaReader:
    def __init__(self) -> None:
        self.sections: dict[type, Section] = {}
        self.problems: list[Problem] = []

    def section(self, cls: type) -> Section:
        known = _sections.get(cls) or self.sections.get(cls)
        if known:
            return known
        section = self.sections[cls] = Section(cls)
        for declared in dataclasses.fields(cls):
            if not declared.init:
                section.computed.add(declared.name)
                continue
            section.fields[declared.name] = Field(declared, self._type(cls, declared))
            for old in _names(declared.metadata.get("renamed_from")):
                section.moved[old] = declared.name
        for name, declared in cls.__dataclass_fields__.items():  # type: ignore[attr-defined]
            if name not in section.fields and "InitVar" in str(declared.type) and declared.default is MISSING:
                self.problems.append(
                    Problem("an InitVar needs a default", f"{cls.__qualname__}.{name}", code="bad-schema")
                )
        return section

    def _type(self, cls: type, declared: dataclasses.Field[Any]) -> Type:
        try:
            type_ = AnnotationReader(lambda text: _evaluate(text, cls, declared), self.section).read(declared.type)
            return self._with_default_class(type_, declared) if type_.sections else type_
        except Unsupported as error:
            message = f"the type {error} is not supported; use a Choice to pick such a value by name"
        except RecursionError:
            message = f"the type {declared.type} holds itself; only a dataclass can"
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            message = f"the annotation {declared.type!r} cannot be read: {error}"
        self.problems.append(Problem(message, f"{cls.__qualname__}.{declared.name}", code="bad-schema"))
        return ANY

    def _with_default_class(self, type_: Type, declared: dataclasses.Field[Any]) -> Type:
        """`optimizer: Optimizer = Adam()` has Adam's fields too, so the default's subclass becomes a variant."""
        classes = tuple(section.cls for section in type_.sections)
        factory: Any = declared.default_factory
        if factory in classes or not any(cls.__subclasses__() for cls in classes):
            return type_
        try:
            cls = factory if isinstance(factory, type) else type(declared.default if factory is MISSING else factory())
        except Exception:  # It is reported if the default is ever needed.
            return type_
        return union([self.section(cls).type, type_]) if issubclass(cls, classes) and cls not in classes else type_


def declaring_class(cls: type, name: str) -> type:
    """The class, `cls` or a base, whose body declares a field."""
    declared = cls.__dataclass_fields__[name]  # type: ignore[attr-defined]
    return next(
        base for base in reversed(cls.__mro__) if vars(base).get("__dataclass_fields__", {}).get(name) is declared
    )


def _evaluate(text: str, cls: type, declared: dataclasses.Field[Any]) -> Any:
    """Evaluate a forward reference where its author wrote it."""
    owner = declaring_class(cls, declared.name)
    module = vars(sys.modules[owner.__module__]) if owner.__module__ in sys.modules else {}
    names = {name: value for name, value in vars(owner).items() if name not in owner.__dataclass_fields__}  # type: ignore[attr-defined]
    scopes: list[Any] = [names, {owner.__name__: owner}]
    outer, *inner = owner.__qualname__.split(".")
    enclosing = module.get(outer)
    for name in inner:
        scopes.append(getattr(enclosing, "__dict__", {}))
        enclosing = getattr(enclosing, name, None)
    if enclosing is not owner:
        # A class made in a function sees that function's names, which survive only in defaults and running frames.
        default = getattr(declared.default_factory, "value", declared.default)
        scopes.append({c.__name__: c for c in (type(default), declared.default_factory) if isinstance(c, type)})
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            if frame.f_globals.get("__name__") == owner.__module__:
                scopes.append(frame.f_locals)
    return eval(text, module, ChainMap(*scopes))  # The text is source code of the schema, never of a config file.


def _names(names: Any) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
