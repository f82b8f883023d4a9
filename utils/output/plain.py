"""A config as plain dicts, lists and scalars, with whatever else it needs to load again as an equal object."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING
from typing import Any

from ..problems import ConfigError, KeyPath, problem_at
from ..records import Record
from ..resolve.objects import COLLECTIONS, alike, unknown_keys
from ..resolve.provenance import INPUTS
from ..resolve.readable import in_stable_order, readable, written_fields
from ..resolve.recipes import AsWritten, Recipe
from ..schema.fields import Field
from ..schema.paths import REMOVE, REPLACE, RESERVED_TAG, UNQUOTED
from ..schema.scalars import BUILT_IN, MOST_DIGITS, ScalarType, written
from ..schema.secret_names import is_secret_name
from ..schema.sections import Section, section_for
from ..schema.types import ANY, ANY_DICT, ANY_LIST, Refused, Type
from ..sources.limits import DEPTH, too_deep
from .underneath import fields_under, is_default, keeps_its_order, preset_under, section_under, under_field

Data = dict[Any, Any]
_TOO_LARGE = 10**MOST_DIGITS


class Style(Record):
    """How a dump is to be written."""

    changed: bool = False  # Only what differs from the defaults.
    escape: Callable[[str], str] = str  # It is applied to each text.
    has_text_keys: bool = False
    has_null: bool = True  # If not, a null that is the default is left out.
    pins: bool = False  # It has to load as the same object whatever the defaults are by then.
    forced: frozenset[KeyPath] = frozenset()  # Fields that are written though they have their defaults.
    reverted: frozenset[KeyPath] = frozenset()  # Fields that are written as their hook was given them, or left out.


class Place(Record):
    """Where a value stands. `under` will lie under it as it loads, and `given` is what it was before any hook ran."""

    type: Type = ANY
    path: KeyPath = ()
    under: Any = MISSING
    given: Any = MISSING


class Unwritable(ConfigError):
    def __init__(self, path: KeyPath, what: str) -> None:
        super().__init__(problem_at("cannot-write", None, path, f"{what} cannot be written to a config file"))


class Flattener:
    """Beside the data, it notes what makes it doubtful that the data will load as the value."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self.hooked: list[tuple[KeyPath, Section, Any]] = []  # The instances that have a hook.
        self.unwritable: dict[KeyPath, Unwritable] = {}  # Fields that were left out, and are not their defaults.
        self.is_exact = True  # Every value is one that its type could give.
        self.has_secrets = False
        self.whole: list[str] = []  # The paths of what has to replace a default, and not merge with it.
        self.null: list[str] = []  # The paths of the nulls that the format made it leave out.
        self._from_defaults: list[KeyPath] = []  # The dicts with an entry that only their default can give.

    def value(self, value: Any, place: Place) -> Any:
        type_ = place.type
        if type_.kind == "coded":
            return self.value(type_.python.write(value), Place(path=place.path))
        if len(place.path) > DEPTH:
            raise too_deep(None)
        if isinstance(value, AsWritten):
            return self.value(value.data, Place(path=place.path))
        if type(value) not in BUILT_IN and (section := section_under(value, type_)):
            return self._section(value, section, place)
        try:
            single = written(value, type_)
        except Refused:
            return self._collection(value, place)
        if type(single) is int and abs(single) >= _TOO_LARGE:
            raise Unwritable(place.path, f"a number of over {MOST_DIGITS} digits")
        self.is_exact = self.is_exact and _is_of(value, type_)
        if isinstance(single, str):
            return self.style.escape(single)
        if type(single) in BUILT_IN:
            return single
        return self._collection(single, Place(path=place.path))  # A registered type may be written as a collection.

    def require_all_written(self) -> None:
        """For data that is not loaded on trial, which would show whether a hook makes those values again."""
        if self.unwritable:
            raise ConfigError(error.problems[0] for error in self.unwritable.values())

    def _collection(self, value: Any, place: Place) -> Any:
        if isinstance(value, Mapping):
            return self._mapping(value, place)
        if isinstance(value, COLLECTIONS):
            return self._list(value, place)
        raise Unwritable(place.path, f"a {type(value).__name__}")

    def _option_for(self, value: Any, items: list[Any], options: list[Type], otherwise: Type) -> Type:
        """The member of a union that a collection belongs to."""
        holding = (option for option in options[1:] if _holds(option, items) and not _holds(options[0], items))
        option = next(holding, (options or [otherwise])[0])
        self.is_exact = self.is_exact and len(options) == 1 and type(value) is option.python
        return option

    def _element(self, item: Any, place: Place, *, names_its_class: bool) -> Any:
        plain = self.value(item, place)
        section = names_its_class and section_for(item, place.type)
        if section and section.dialect.names_variants and place.type.section:
            from ..schema.variant_names import tag_of

            return {RESERVED_TAG: tag_of(section, place.type), **plain}
        return plain

    def _list(self, value: Any, place: Place) -> list[Any]:
        items, options = list(value), place.type.lists()
        option = self._option_for(value, items, options, ANY_LIST)
        if option.kind == "tuple" and len(items) != len(option.members):
            self.is_exact = False
        if isinstance(place.given, (list, tuple)):
            given = dict(enumerate(place.given))
        else:
            given = {}
        data = []
        for index, item in enumerate(items):
            inner = Place(option.item(index), (*place.path, str(index)), given=given.get(index, MISSING))
            data.append(self._element(item, inner, names_its_class=option not in options[:1]))
        if isinstance(value, (set, frozenset)):
            return in_stable_order(data)
        return data

    def _mapping(self, value: Mapping[Any, Any], place: Place) -> Data:
        from . import markers

        options = place.type.dicts()
        option = self._option_for(value, list(value.values()), options, ANY_DICT)
        key_type, item_type = option.members
        under = place.under if isinstance(place.under, Mapping) else {}
        given = place.given if isinstance(place.given, Mapping) else {}
        replaces = bool(value) and not keeps_its_order(list(value), under)
        if replaces:
            under = {}
        data: Data = {}
        for key, item in value.items():
            try:
                name = self._key(key, key_type, place.path)
                inner = Place(item_type, (*place.path, str(name)), under.get(key, MISSING), given.get(key, MISSING))
                data[name] = self._element(item, inner, names_its_class=option not in options[:1])
            except Unwritable:
                if not alike(item, under.get(key, MISSING)):
                    raise
                self.is_exact = False  # The default should bring this entry back.
                self._from_defaults.append(place.path)
        if not data.keys().isdisjoint((REPLACE, REMOVE, UNQUOTED)):  # An entry of that name may be read as a marker.
            self.is_exact = False
        if replaces or markers.reads_as_a_section(data, place.type, place.under):
            data = {REPLACE: True, **data}
        if self.style.has_text_keys:
            return markers.with_text_keys(data, key_type)
        return data

    def _key(self, key: Any, type_: Type, path: KeyPath) -> Any:
        try:
            name = written(key, type_)
        except Refused:
            raise Unwritable(path, f"the key {key!r}") from None
        self.is_exact = self.is_exact and _is_of(key, type_)
        self.has_secrets = self.has_secrets or is_secret_name(str(name).rpartition(".")[2])
        return name

    def _section(self, value: Any, section: Section, place: Place) -> Data:
        """`value` is an instance or a Recipe."""
        type_ = place.type
        if self.style.changed and type_.has_variants and not section.dialect.names_variants:
            return self._in_full(value, section, place)  # No `type:` may name the variant, so all its keys must.
        values, given = self._values(value, section, place)
        preset = ""
        if type_.presets:
            from . import markers

            preset = markers.nearest_preset(values, section, type_)
        under = preset_under(preset, type_) if preset else place.under
        data = {}
        if section.is_dict and not keeps_its_order(list(values), fields_under(section, under, type_)):
            data = {REPLACE: True}
        data |= self._fields(values, given, section, place._replace(under=MISSING if data else under))
        if unknown := unknown_keys(value):
            data |= self.value(unknown, Place(path=place.path))
        if section is type_.section and not section.has_subclasses():  # Nothing else could stand here.
            return data
        return self._with_any_tag(data, section, place._replace(under=under), preset)

    def _with_any_tag(self, data: Data, section: Section, place: Place, preset: str) -> Data:
        from ..schema.variant_names import tag_of, variant_named
        from . import markers

        type_, under = place.type, place.under
        if section not in type_.sections:
            named = variant_named(type_, tag_of(section, type_))
            self.is_exact = self.is_exact and named is not None and named.section is section
        is_pinned = self.style.pins and bool(place.path) and markers.could_change(data, section, type_)
        if preset or is_pinned or markers.needs_tag(data, section, type_, under):
            return markers.tagged(data, section, type_, preset)
        return data

    def _in_full(self, value: Any, section: Section, place: Place) -> Data:
        style, self.style = self.style, self.style._replace(changed=False)
        try:
            return self._section(value, section, place)
        finally:
            self.style = style

    def _values(self, value: Any, section: Section, place: Place) -> tuple[dict[str, Any], dict[str, Any]]:
        """A section's values by field, and what it was given as far as that is known."""
        if isinstance(value, Recipe):
            return value.arguments, {}
        values = {field.name: item for field, item in written_fields(value, section)}
        if isinstance(place.given, Recipe):
            given = place.given.arguments
        else:
            given = {}
        if section.has_hook:
            self.hooked.append((place.path, section, value))
            if inputs := INPUTS.recall(value):
                given = inputs.given
                if self.style.pins:
                    given = _with_defaults(given, section)
            values |= {name: item for name, item in given.items() if section.fields[name].is_input_only}
        return values, given

    def _fields(self, values: dict[str, Any], given: dict[str, Any], section: Section, place: Place) -> Data:
        inherited = fields_under(section, place.under, place.type)
        data = {}
        for name in values if section.is_dict else section.fields:
            field = section.fields[name]
            if name in values and self._is_written_as_it_is(field, values[name]):
                data[name] = values[name]
            elif name in values:
                inner = Place(
                    field.type, field.path(place.path), under_field(field, inherited), given.get(name, MISSING)
                )
                plain = self._field(field, values[name], inner)
                if plain is not MISSING:
                    data[name] = plain
        if section.parts and section.parts[0].transparent:
            from . import markers

            return markers.side_by_side(data, section)
        return data

    def _is_written_as_it_is(self, field: Field, value: Any) -> bool:
        """Most values are a plain number, boolean or text of their field's own type, and need no look at a default."""
        if self.style.changed or self.style.reverted or field.secret or field.encode or value is None:
            return False
        if field.type is not BUILT_IN.get(type(value)):
            return False
        if type(value) is str:
            return "${" not in value
        return type(value) is not int or abs(value) < _TOO_LARGE

    def _field(self, field: Field, value: Any, place: Place) -> Any:
        """MISSING for a field that is left out."""
        self.has_secrets = self.has_secrets or field.secret
        if place.path in self.style.reverted and not field.transparent:
            return self._as_given(field, place)
        if self._goes_without_saying(value, place):
            if self.style.pins:
                self.null.append(".".join(place.path))
            return MISSING
        try:
            plain = self._encoded(field, value, place)
        except Unwritable as error:
            if is_default(value, place.under, place.type):
                return MISSING
            self.unwritable[place.path] = error
            return self._as_given(field, place)
        if not isinstance(plain, dict):
            return plain
        is_unchanged_section = plain == {} and section_under(value, place.type) is _section_of_default(field, place)
        if self.style.changed and is_unchanged_section and section_under(value, place.type):
            return MISSING
        if self.style.pins and self._would_merge(value, plain, field, place):
            self.whole.append(".".join(place.path))
        return plain

    def _would_merge(self, value: Any, plain: Any, field: Field, place: Place) -> bool:
        """Whether another default could add keys to a field's value. A section that names every field leaves none."""
        if REPLACE in plain or field.transparent:
            return False
        if any(path[: len(place.path)] == place.path for path in self._from_defaults):
            return False
        section = section_under(value, place.type)
        if section is None:
            return bool(plain) and isinstance(value, Mapping) and bool(place.type.dicts())
        unset = [own for name, own in section.fields.items() if own.is_optional and name not in plain]
        return any(section.is_dict or own.type.takes_scalar or own.type.dicts() for own in unset)

    def _goes_without_saying(self, value: Any, place: Place) -> bool:
        if value is None and place.under is None and not self.style.has_null:
            return True
        if not self.style.changed or any(path[: len(place.path)] == place.path for path in self.style.forced):
            return False
        return is_default(value, place.under, place.type) and not self._holds_a_reference(place)

    def _holds_a_reference(self, place: Place) -> bool:
        """Such a default gives another value than it looks like, once it is loaded."""
        return any(self.style.escape(text) != text for text in _texts_in(readable(place.under, place.type)))

    def _encoded(self, field: Field, value: Any, place: Place) -> Any:
        if field.encode is None:
            return self.value(value, place)
        try:
            data = field.encode(value)
        except Exception as error:
            raise Unwritable(place.path, f"its encoding_fn raised {error!r}, so it") from None
        return self.value(data, Place(path=place.path))

    def _as_given(self, field: Field, place: Place) -> Any:
        if place.given is MISSING:
            return MISSING
        try:
            return self.value(place.given, place._replace(given=MISSING))
        except Unwritable:
            return MISSING


def _with_defaults(given: dict[str, Any], section: Section) -> dict[str, Any]:
    """Return what a hook was given, with the plain defaults that its class applied by itself."""
    defaults = {name: field.default for name, field in section.fields.items() if field.settled}
    return {name: value for name, value in defaults.items() if value is not MISSING} | given


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, (dict, list)):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts_in(item)


def _section_of_default(field: Field, place: Place) -> Section | None:
    """A required section is made of its own defaults."""
    return section_under(place.under, place.type) or field.type.section


def _is_of(value: Any, type_: Type) -> bool:
    if isinstance(type_, ScalarType):
        return type_.owns(value) and type_.kind != "opaque"
    if type_.kind == "any":
        return type(value) in BUILT_IN
    return type_.kind == "union" and any(_is_of(value, option) for option in type_.options)


def _holds(collection: Type, items: list[Any]) -> bool:
    """Whether the sections among some elements are of a collection's own classes."""
    inner = collection.members[-1]
    sections = [section for item in items if (section := section_for(item, inner))]
    return all(section in inner.sections for section in sections)
