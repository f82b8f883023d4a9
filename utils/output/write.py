"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
from collections.abc import Collection, Iterator

from ..problems import ConfigError, Origin, printable, refusal

_MOST_LINKS = 40


def format_for(path: str | os.PathLike[str], formats: Collection[str], usual: str = "yaml") -> str:
    """The one of these formats that a file's suffix names, else the usual one."""
    suffix = os.path.splitext(path)[1].lower().removeprefix(".")
    if suffix == "yml":
        return "yaml"
    return suffix if suffix in formats else usual


def write_file(path: str | os.PathLike[str], text: str, *, is_private: bool = False) -> None:
    """Replace a file in one step, so that a failure or a kill leaves what was there."""
    try:
        if (descriptor := _descriptor_of(os.fspath(path))) is not None:  # It may be open for appending.
            with open(os.dup(descriptor), "w", encoding="utf-8") as file:
                file.write(text)
            return
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device cannot be replaced.
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
            return
        target = os.path.realpath(path)
        old = os.stat(target) if os.path.exists(target) else None
        if old and not os.access(target, os.W_OK):
            raise PermissionError(13, "the file is read-only")
        with _draft(target, text, sync=True, is_private=is_private) as draft:
            if old:
                _keep_owner(draft, old)
            if old and not is_private:
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            os.replace(draft, target)
    except (OSError, ValueError) as error:
        raise cannot_write(path, error) from None


def _descriptor_of(path: str) -> int | None:
    """The open file that a path such as /dev/stdout or /dev/fd/3 stands for, through any links."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(os.path.abspath(path))
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _keep_owner(draft: str, old: os.stat_result) -> None:
    """Anyone may keep a group that they are in, and only root the user."""
    for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError, AttributeError):
            os.chown(draft, user, group)


def create_file(path: str, text: str, *, is_private: bool = False) -> bool:
    """Make a file in one step, and never over another. False if one with other contents is there."""
    try:
        if not os.path.lexists(path):
            with _draft(path, text, sync=False, is_private=is_private) as draft:
                try:
                    os.link(draft, path)  # Unlike a rename, this fails if another process was first.
                except OSError:
                    if not os.path.lexists(path):  # The file system has no links.
                        os.rename(draft, path)
                else:
                    return True
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            wanted = text.encode("utf-8", "surrogateescape")
            return file.read(len(wanted) + 1) == wanted
    except (OSError, ValueError) as error:
        raise cannot_write(path, error) from None


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except (OSError, ValueError) as error:
        raise cannot_write(path, error) from None


def cannot_write(path: str | os.PathLike[str], error: Exception) -> ConfigError:
    if isinstance(error, FileNotFoundError):
        reason = "its folder does not exist"
    else:
        reason = getattr(error, "strerror", None) or str(error)
    return refusal("cannot-write", f"cannot be written: {reason}", Origin(printable(os.fspath(path), 300)))


@contextlib.contextmanager
def _draft(target: str, text: str, *, sync: bool, is_private: bool) -> Iterator[str]:
    """A hidden, complete copy beside the target. It is removed unless it has been renamed."""
    draft = os.path.join(os.path.dirname(target), f".runcard-{os.urandom(8).hex()}.tmp")
    # The mode is set as the file is made, so that nobody can open it before the secret is in it.
    opener = functools.partial(os.open, mode=0o600 if is_private else 0o666)
    try:
        with open(draft, "x", encoding="utf-8", newline="\n", errors="surrogateescape", opener=opener) as file:
            file.write(text)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
