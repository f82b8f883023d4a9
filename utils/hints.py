"""Two names of `typing`, for the modules that every load imports. `typing` itself would be a third of their cost."""

__all__ = ["TYPE_CHECKING", "Any"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
else:
    Any = object
