"""What runcard knows about each framework: its keys, its rules, its command line and its memory."""

from typing import TYPE_CHECKING, Any

from .base import Launch, System
from .registry import register, system_class

__all__ = ["SYSTEMS", "Launch", "System", "register", "system_class"]

if TYPE_CHECKING:
    from .bundled import bundled_systems

    SYSTEMS = bundled_systems()
else:

    def __getattr__(name: str) -> Any:
        """The folders are only searched for a program that asks for the list of systems."""
        if name != "SYSTEMS":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .bundled import bundled_systems

        return bundled_systems()
