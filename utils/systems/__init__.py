"""What runcard knows about each framework: its keys, its rules and its job."""

from .base import Launch, System
from .bundled import SYSTEMS
from .registry import register, system_class

__all__ = ["SYSTEMS", "Launch", "System", "register", "system_class"]
