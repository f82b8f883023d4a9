"""Raw values. A layer is a Table; merging layers gives a tree of the same three classes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..problems import DEFAULT, Origin

if TYPE_CHECKING:
    from ..schema.sections import Section

# How a scalar was written: bare in a file, as text in quotes, or as a word of a flag or a variable.
PLAIN, QUOTED, WORD = "plain", "quoted", "word"


class Scalar:
    """Text that has no type until a field gives it one."""

    __slots__ = ("origin", "style", "text")

    def __init__(self, text: str, style: str, origin: Origin) -> None:
        self.text = text
        self.style = style
        self.origin = origin


class Object(Scalar):
    """A Python object that YAML has no form for. A verbatim one is taken as it is, whatever the field's type."""

    __slots__ = ("value", "verbatim")

    def __init__(self, value: Any, text: str, origin: Origin, *, verbatim: bool = False) -> None:
        super().__init__(text, QUOTED, origin)
        self.value = value
        self.verbatim = verbatim


class PythonValue(Object):
    """A default or an object of the program's, which stays as it is until a layer changes a part of it.

    `history` is what is known of how it was made. `is_fields_own` says that its class would apply it by itself.
    """

    __slots__ = ("history", "is_fields_own")

    def __init__(self, value: Any, origin: Origin, history: Any = None) -> None:
        super().__init__(value, value if isinstance(value, str) else "", origin, verbatim=True)
        self.history = history
        self.is_fields_own = False


class Counted(Scalar):
    """A number to add to the value below it."""

    __slots__ = ()


class Expanded(Scalar):
    """Text whose references have been resolved, so that any `${` in it is literal."""

    __slots__ = ()


class Failed(Scalar):
    """Stands where a value could not be merged or resolved, once the problem has been recorded."""

    __slots__ = ()

    def __init__(self, origin: Origin) -> None:
        super().__init__("", QUOTED, origin)


class Argument(Scalar):
    """A word that a script hands to a program. Only that program reads it."""

    __slots__ = ()

    def __init__(self, text: str, origin: Origin) -> None:
        super().__init__(text, QUOTED, origin)


class Unknown(Argument):
    """One that only running the script could tell. `cause` is the part to blame, and `start` is what is known."""

    __slots__ = ("cause", "start")

    def __init__(self, text: str, origin: Origin, cause: str, start: str = "") -> None:
        super().__init__(text, origin)
        self.cause = cause
        self.start = start

    @property
    def reason(self) -> str:
        return f"{self.origin} depends on {self.cause}"


class Patched(Scalar):
    """A reference to a collection, with the later layers that change parts of it."""

    __slots__ = ("patches",)

    def __init__(self, reference: Scalar, patch: Table) -> None:
        super().__init__(reference.text, reference.style, reference.origin)
        self.patches: list[Table] = [*getattr(reference, "patches", ()), patch]


class Items:
    __slots__ = ("items", "origin")

    def __init__(self, items: list[Node], origin: Origin) -> None:
        self.items = items
        self.origin = origin


class Appended(Items):
    """Elements to add to the list below them."""

    __slots__ = ()


class Ending:
    """A flag that was taken for the shallowest of several fields. `others` are the paths of the rest."""

    def __init__(self, origin: Origin, taken: str, others: list[str]) -> None:
        self.origin = origin
        self.taken = taken
        self.others = others


class Table:
    """A mapping. `section` is the class that it stands for, once that is known. Merging sets the other attributes."""

    unknown: Table | None = None  # Keys that no field has, where a foreign format keeps them.
    dropped: Mapping[str, Node] = {}  # Keys that no field has, or that are retired.
    recipe: Any = None  # Of the object that it was opened from.
    default_factory: Any = None  # Of the defaultdict that it was opened from.
    preset = ""  # The name of the preset that it started from.
    option = ""  # The name of the config group's file that it started from.
    named_at: Origin | None = None  # Where a layer named its variant.
    replaces = False  # A layer dropped all that was below it.
    endings: tuple[Ending, ...] = ()  # Of a layer of flags: those whose name is the ending of several paths.
    removed: tuple[str, ...] = ()  # The keys that layers dropped from it.

    def __init__(self, entries: dict[str, Node], origin: Origin, section: Section | None = None) -> None:
        self.entries = entries
        self.origin = origin
        self.section = section

    def with_entries(self, entries: dict[str, Node]) -> Table:
        copy = Table(entries, self.origin)
        vars(copy).update(vars(self), entries=entries)
        return copy


Node = Scalar | Items | Table


class Quoted(str):
    """A key that is text, even if it looks like a number."""


class Dotted(str):
    """A key that is the rest of a dotted path, so its dots may lead further down."""


class AnyCase(Dotted):
    """The same from a variable's name, whose case need not be that of a dict's key."""


class Anchored(str):
    """A top-level key whose value has a YAML anchor, so it may be there only to be reused."""


def moved_to(node: Node, origin: Origin) -> Node:
    """The same value, as written somewhere else."""
    if isinstance(node, Table):
        return Table(node.entries, origin, node.section)
    if isinstance(node, Items):
        return Items(node.items, origin)
    if isinstance(node, Object):
        return node
    return Scalar(node.text, node.style, origin)


def is_empty(node: Node) -> bool:
    """A key with nothing after it, as when all that it held is commented out."""
    return isinstance(node, Scalar) and not node.text and node.style == PLAIN


def is_blank(node: Node) -> bool:
    """Nothing, or null as YAML usually writes it."""
    return isinstance(node, Scalar) and node.style == PLAIN and node.text in ("", "~", "null")


def may_refer(node: Node | None) -> bool:
    """Whether a node is text with a `${` that is still to be looked at."""
    if not isinstance(node, Scalar) or "${" not in node.text:
        return False
    return not (isinstance(node, Expanded) or (isinstance(node, Object) and node.verbatim))


def children(node: Items | Table) -> Iterable[Node]:
    if isinstance(node, Items):
        return node.items
    return node.entries.values()


def layers_of(settings: Iterable[tuple[str, Node]]) -> list[Table]:
    """Dotted keys and their values as one layer, or as several where a later one overlaps an earlier."""
    layers: list[Table] = []
    above: set[str] = set()
    for key, node in settings:
        parts = key.split(".")
        parents = [".".join(parts[:length]) for length in range(1, len(parts))]
        if not layers or key in above or any(name in layers[-1].entries for name in (key, *parents)):
            layers.append(Table({}, node.origin))
            above = set()
        layers[-1].entries[key if isinstance(key, Dotted) else Dotted(key)] = node
        above.update(parents)
    return layers


def is_set(node: Node) -> bool:
    """Whether a layer set a node or any part of it."""
    if node.origin is not DEFAULT:
        return True
    return not isinstance(node, Scalar) and any(map(is_set, children(node)))
