"""`Record`: a NamedTuple for the modules that every process of a job imports.

`typing.NamedTuple` compiles each annotation and then a constructor. For the thirty records of a plain parse, that was
a quarter of runcard's start-up. To a type checker, `Record` is `NamedTuple` itself.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

__all__ = ["Record"]

if TYPE_CHECKING:
    from typing import NamedTuple as Record
else:

    class _RecordType(type):
        """A record's module has to start with `from __future__ import annotations`, as all of ours do."""

        def __new__(cls, name, bases, body):
            fields = tuple(body.get("__annotations__", ()))
            defaults = {field: body[field] for field in fields if field in body}
            body |= {field: property(operator.itemgetter(index)) for index, field in enumerate(fields)}
            body |= {"_fields": fields, "_field_defaults": defaults, "_last_values": tuple(defaults.values())}
            return super().__new__(cls, name, bases, {**body, "__slots__": (), "__match_args__": fields})

    class Record(tuple, metaclass=_RecordType):
        def __new__(cls, *values, **named):
            left = len(cls._fields) - len(values)
            if named or not 0 <= left <= len(cls._last_values):
                names, known = cls._fields[len(values) :], cls._field_defaults | named
                if left < 0 or not named.keys() <= set(names) <= known.keys():
                    raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
                values += tuple(map(known.get, names))
            elif left:
                values += cls._last_values[-left:]
            return tuple.__new__(cls, values)

        def _replace(self, **changes):
            values = tuple(map(changes.pop, self._fields, self))
            if changes:
                raise TypeError(f"{type(self).__name__} has no field {', '.join(changes)}")
            return tuple.__new__(type(self), values)

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"
