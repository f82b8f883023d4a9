"""From a script's bytes to its text. bash takes the bytes as they are, so it fails on what an editor hides."""

from __future__ import annotations

import codecs

from ...problems import Origin, Problem, problem_at, refusal

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_WIDE_ENCODINGS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


def decode_script(data: bytes, name: str) -> tuple[str, list[Problem]]:
    """Return the text that an editor would show, and the problems that bash would have with the bytes."""
    messages: list[tuple[int, str]] = []
    encoding = _encoding_of(data)
    if encoding != "UTF-8":
        messages.append((1, f"it is saved as {encoding}, which bash and sbatch cannot read; save it as UTF-8"))
    elif data.startswith(codecs.BOM_UTF8):
        messages.append((1, "it starts with a byte-order mark, which spoils its first line; save it without one"))

    # Bytes of another encoding do no harm in a comment, and a word that holds one is unknown.
    text = data.decode(encoding, "replace").removeprefix("\ufeff")
    if "\0" in text.partition("\n")[0]:
        raise refusal("bad-syntax", "this is a binary file, and not a script", Origin(name, 1))
    if "\r\n" in text:
        line = text.count("\n", 0, text.index("\r\n")) + 1
        message = "its lines end as on Windows, which bash and sbatch do not take; save it with Unix line ends"
        messages.append((line, message))
    problems = [problem_at("bad-syntax", Origin(name, line), (), message) for line, message in messages]
    return text.replace("\r\n", "\n"), problems


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _WIDE_ENCODINGS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte that it gives each ASCII character.
    if data[0:4:2] == b"\0\0":
        return "UTF-16BE"
    if data[1:4:2] == b"\0\0":
        return "UTF-16LE"
    return "UTF-8"
