"""Whether the Python that a user or a project names may be imported. Nothing else that is checked ever is."""

from __future__ import annotations

import os
import stat

from ..problems import ConfigError, printable
from ..sources.environment import NO_CODE_VARIABLE


class NotImportedError(ConfigError):
    """Python was needed, and may not be imported."""


def why_no_code(has_option: bool) -> str:
    """Return what forbids importing any Python, or an empty string. `has_option` says whether --no-code is given."""
    if has_option:
        return "--no-code is given"
    if os.environ.get(NO_CODE_VARIABLE, "").lower() not in ("", "0", "false", "no"):
        return f"{NO_CODE_VARIABLE} is set"
    return ""


def why_untrusted(settings_path: str) -> str:
    """Return why the code that a pyproject.toml names is not to be imported, or an empty string.

    The user chose the working folder. One above it, such as /tmp or a group's scratch space, may be anybody's.
    """
    folder = os.path.dirname(settings_path)
    if folder == os.getcwd() or not hasattr(os, "geteuid"):
        return ""
    for path in (folder, settings_path):
        status = os.stat(path)
        if status.st_uid != os.geteuid():
            return f"another user owns {printable(path, 300)}"
        if status.st_mode & stat.S_IWOTH:
            return f"anyone can write to {printable(path, 300)}"
    return ""
