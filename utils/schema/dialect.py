"""How a kind of file departs from runcard's own way of reading and writing."""

from __future__ import annotations

from collections.abc import Mapping

from ..records import Record


class Dialect(Record):
    """The defaults are runcard's own, which a user's class gets."""

    # Each section follows these in the dialect of the system that it belongs to.
    keeps_unknown_keys: bool = False
    """Unknown keys that were allowed stay in the object, and are written to its dump."""
    names_variants: bool = True
    """`type:` tells the variants of a union apart. If not, the first that can be built is taken."""
    markers: Mapping[type, tuple[str, ...]] = {}
    """For a variant of a union, keys that choose it whatever else is there."""

    # A whole config follows these in the dialect of its root.
    other_names: Mapping[str, str] = {}
    """What other tools call a field, with the field's path. A key or a flag of that name is told which to use."""
    null_may_repeat: bool = False
    """A key may be written twice if its first value is null or the same, since nothing is lost."""
    escapes_doubtful_references: bool = True
    """A dump writes `$${a.b}` for text that names no field. If not, it leaves such text to the file's other readers."""
    writes_references: bool = True
    """A dump may write a secret as the `${env:NAME}` that it came from."""
    has_extends: bool = True
    has_references: bool = True
    converts_defaults: bool = True
    validates: bool = True
    """Rules and `validate()` methods run."""
    runs_code: bool = True
    """If not, no class or program changes a value, so each comes from a layer."""
    calls_plain_validate: bool = True
    """If not, only a `validate()` that yields is called."""
    names_flags: bool = True
    """A message may offer a field's flag. If not, another library gives the flags their names."""
    framework_reads: bool = False
    """A framework reads the same files, and knows nothing of `extends`, dotted keys or references."""
    framework_converts: bool = True
    """If not, it needs each value to be of its field's type as PyYAML reads it."""


PLAIN = Dialect()
# Another framework's file format, which that framework must be able to read from our dump.
FOREIGN = Dialect(
    keeps_unknown_keys=True,
    names_variants=False,
    null_may_repeat=True,
    escapes_doubtful_references=False,
    writes_references=False,
    framework_reads=True,
)
