"""A tree into values and instances. Each class is constructed once, and the tree is only read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from ..problems import DEFAULT, ConfigError, KeyPath, Origin, Problem, Severity, counted, printable, problem_at
from ..schema.fields import Field
from ..schema.scalars import Custom, OutOfBounds
from ..schema.sections import Section
from ..schema.types import ANY, Refused, Type
from ..sources.limits import Budget
from ..sources.nodes import WORD, Failed, Items, Node, Object, PythonValue, Scalar, Table
from ..sources.yaml_reader import read_yaml
from .convert import by_its_look, convert, describe, doubtful_value, mismatch
from .objects import UNKNOWN

if TYPE_CHECKING:
    from .inputs import Inputs


class Unbuilt:
    """Stands for a value that could not be made. `parts` are its fields or elements, so that rules can read those.

    `error` is what the section's constructor raised, if it came to that.
    """

    def __init__(
        self, parts: dict[str, Any] | None = None, section: Section | None = None, error: Exception | None = None
    ) -> None:
        self.parts = parts or {}
        self.section = section
        self.error = error


def failed(value: Any) -> bool:
    return type(value) is Unbuilt


def conversion_problem(node: Scalar, path: KeyPath, refusal: Refused) -> Problem:
    if isinstance(refusal, OutOfBounds):
        code = "out-of-bounds"
    else:
        code = "invalid-value"
    return problem_at(code, node.origin, path, f"{describe(node)} {refusal}")


class Builder:
    """`broken` are the paths where a layer could not be merged. Without `constructs`, values are only checked."""

    def __init__(self, broken: Collection[KeyPath] = (), *, constructs: bool = True, names_flags: bool = True) -> None:
        self.broken = broken
        self.above_broken = {path[:length] for path in broken for length in range(len(path) + 1)}
        self.constructs = constructs
        self.names_flags = names_flags
        self.problems: list[Problem] = []
        self.made: dict[int, tuple[Any, Section, Inputs]] = {}  # Each instance with a hook, and what it was given.
        self._written = DEFAULT  # The nearest enclosing section that a layer wrote.

    def value(self, node: Node, type_: Type, path: KeyPath) -> Any:
        """The node's value, or an Unbuilt once its problems are recorded."""
        if isinstance(node, Table) and node.section and type_.kind != "coded":
            return self._section(node, node.section, path)
        if isinstance(node, Failed) or (not type_.is_scalar and path in self.broken):
            return Unbuilt()
        if type_.kind == "coded":
            return self._coded(node, type_, path)
        if not isinstance(node, Scalar):
            return self._collection(node, type_, path)
        if type_.takes_data and (found := self._read_as_data(node, type_)) is not None:
            return found
        try:
            value = convert(node, type_)
        except Refused as refusal:
            self.problems.append(conversion_problem(node, path, refusal))
            return Unbuilt()
        if type(value) is str and (doubt := doubtful_value(node, type_)):
            self.problems.append(problem_at("doubtful-value", node.origin, path, doubt, severity=Severity.WARNING))
        return value

    def _refuse(self, origin: Origin | None, path: KeyPath, message: str, code: str = "invalid-value") -> Unbuilt:
        self.problems.append(problem_at(code, origin, path, message))
        return Unbuilt()

    def _read_as_data(self, node: Scalar, type_: Type) -> Any:
        """A flag's `[2, 4]` is a list to a registered type, if the type takes that. Otherwise it is text."""
        if node.style != WORD or not node.text.startswith(("[", "{")):
            return None
        from .inputs import plain_data

        try:
            root = read_yaml(node.text, node.origin, Budget()).root
            return root and _registered(type_).read(plain_data(root))
        except (ConfigError, Refused):
            return None

    def _coded(self, node: Node, type_: Type, path: KeyPath) -> Any:
        value = self.value(node, ANY, path)
        if failed(value) or isinstance(node, Object):
            return value
        try:
            return type_.python.read(value)
        except ValueError as error:
            return self._refuse(node.origin, path, str(error))

    def _decoded(self, node: Node, decode: Callable[[Any], Any], path: KeyPath) -> Any:
        """A node's plain data, through a function of the user's."""
        data = self.value(node, ANY, path)
        try:
            return data if failed(data) else decode(data)
        except Refused as refusal:
            return self._refuse(node.origin, path, f"this {refusal}")
        except Exception as error:
            return self._refuse(node.origin, path, f"its decoding_fn raised {type(error).__name__}: {error}")

    def _collection(self, node: Items | Table, type_: Type, path: KeyPath) -> Any:
        """By the first member of the type that takes it. If none does, the first one's problems are reported."""
        if isinstance(node, Items):
            options = _list_options(node, type_)
        else:
            options = _dict_options(type_)
        if not options and type_.takes_data:
            return self._decoded(node, _registered(type_).read, path)
        if not options:
            return self._refuse(
                node.origin, path, mismatch("a list" if isinstance(node, Items) else "a mapping", type_)
            )
        start = len(self.problems)
        failures = []
        for option in options:
            if isinstance(node, Items):
                value = self._list(node, option, path)
            else:
                value = self._dict(node, option, path)
            if not failed(value):
                return value
            failures.append((value, self.problems[start:]))
            del self.problems[start:]
        value, problems = failures[0]
        self.problems += problems
        return value

    def _list(self, node: Items, type_: Type, path: KeyPath) -> Any:
        if type_.kind == "tuple" and len(node.items) != len(type_.members):
            return self._refuse(node.origin, path, f"expected {len(type_.members)} values, found {len(node.items)}")
        least, most = type_.lengths
        if len(node.items) < least or (most is not None and len(node.items) > most):
            if least == most:
                expected = counted(least, "value")
            else:
                expected = f"at least {counted(least, 'value')}"
            return self._refuse(node.origin, path, f"expected {expected}, found {len(node.items)}")
        values = [self.value(item, type_.item(index), (*path, str(index))) for index, item in enumerate(node.items)]
        if any(map(failed, values)):
            return Unbuilt({str(index): value for index, value in enumerate(values)})
        try:
            return type_.python(values)
        except TypeError:
            return self._refuse(node.origin, path, "a set cannot hold lists, mappings or sections that are not frozen")

    def _dict(self, node: Table, type_: Type, path: KeyPath) -> Any:
        from .dict_keys import dict_key

        key_type, value_type = type_.members
        values = type_.python()
        if node.default_factory:
            values = defaultdict(node.default_factory)
        by_text: dict[str, Any] = {}
        origins: dict[Any, Origin] = {}
        for text, item in node.entries.items():
            by_text[text] = self.value(item, value_type, (*path, text))
            try:
                key = dict_key(text, key_type)
            except Refused as refusal:
                by_text[text] = self._refuse(item.origin, path, f'the key "{printable(text)}" {refusal}')
                continue
            if key in origins and origins[key].source == item.origin.source:
                message = f"duplicate key, also set at {origins[key]}"
                by_text[text] = self._refuse(item.origin, (*path, text), message, "duplicate-key")
            values[key], origins[key] = by_text[text], item.origin
        if any(map(failed, by_text.values())):
            return Unbuilt(by_text)
        return values

    def _section(self, table: Table, section: Section, path: KeyPath) -> Any:
        arguments = self._arguments(table, section, path)
        if not self.constructs or path in self.above_broken or any(map(failed, arguments.values())):
            return Unbuilt(arguments, section)
        if section.has_hook:
            from .inputs import inputs_given

            inputs = inputs_given(table, section, arguments, self.made)
        else:
            inputs = None
        try:
            instance = section.construct(arguments)
        except Exception as error:
            return Unbuilt(arguments, section, error)
        if inputs is not None:
            self.made[id(instance)] = (instance, section, inputs)
        if table.recipe and table.recipe.is_in_doubt:
            from .doubts import remaking_problems

            self.problems += remaking_problems(table, instance, path)
        if table.unknown and not failed(unknown := self.value(table.unknown, ANY, path)):
            setattr(instance, UNKNOWN, unknown)
        return instance

    def _arguments(self, table: Table, section: Section, path: KeyPath) -> dict[str, Any]:
        outer = self._written
        if table.origin is not DEFAULT and (table.origin.line or not outer.line):
            self._written = table.origin
        arguments = {}
        for name, field in section.fields.items():
            node = table.entries.get(name)
            if node is None and not field.settled:
                arguments[name] = self._missing(field, field.path(path))
            elif node and field.decode and node.origin.line:
                arguments[name] = self._decoded(node, field.decode, field.path(path))
            elif node:
                arguments[name] = self.value(node, field.type, field.path(path))
                if _is_applied_by_class(node, field, section):
                    del arguments[name]
        self._written = outer
        if section.is_dict:
            return {name: arguments[name] for name in table.entries if name in arguments} | arguments
        return arguments

    def _missing(self, field: Field, path: KeyPath) -> Unbuilt:
        if not self.constructs or is_below(path, self.broken):
            return Unbuilt()
        message = "is required; set it in a file"
        if field.is_positional:
            message += " or as an argument"
        elif field.on_command_line and self.names_flags:
            message += f" or with --{'.'.join(path)}"
        if field.type.presets:
            from ..schema.variant_names import variant_names

            message += f", to one of {variant_names(field.type)}"
        return self._refuse(self._written if self._written.line else None, path, message, "missing-key")


def _is_applied_by_class(node: Node, field: Field, section: Section) -> bool:
    """A dataclass is handed what its factory has made, so that the factory runs once."""
    if not (isinstance(node, PythonValue) and node.is_fields_own) or field.has_own_default:
        return False
    return not (field.factory and section.converts_defaults)


def is_below(path: KeyPath, others: Collection[KeyPath]) -> bool:
    """Whether a path is one of the others, or leads through one."""
    return bool(others) and any(path[:length] in others for length in range(len(path) + 1))


def _registered(type_: Type) -> Custom:
    return next(option for option in type_.options if isinstance(option, Custom))


def _dict_options(type_: Type) -> list[Type]:
    return [*type_.only("dict"), *(ANY.dicts() if "any" in type_.kinds else ())]


def _list_options(node: Items, type_: Type) -> list[Type]:
    """Among `list[str] | list[int]`, the member whose elements are what the file's look like comes first."""
    options = [*type_.only("list", "tuple"), *(ANY.lists() if "any" in type_.kinds else ())]
    if len(options) < 2:
        return options
    scalars = [(index, item) for index, item in enumerate(node.items) if isinstance(item, Scalar)]
    looks = {index: type(by_its_look(item)).__name__ for index, item in scalars}
    return sorted(options, key=lambda option: len([i for i, look in looks.items() if look not in option.item(i).kinds]))
