"""What is still known once two branches meet, of which only running could tell which was taken."""

from __future__ import annotations

import os
import re

from .text import GAP, Piece, Text, is_many, sliced, unknown
from .variables import (
    EXPORTED,
    INTEGER,
    NOT_FOLLOWED,
    PERHAPS_EXPORTED,
    Hidden,
    State,
    Variable,
    anything,
)

# This character stands for an unknown piece that is empty or starts with a blank.
_MORE_WORDS = "\ue001"
_WORD_ENDS = re.compile(rf"{_MORE_WORDS}*(?:[ \t\n]|\Z)")


def merge_branches(first: State, second: State, cause: str) -> State:
    """Return the state after either of two branches. What they set differently is unknown, for `cause`."""
    if not first.is_reachable:
        return second
    if not second.is_reachable:
        return first
    merged = first.copy()
    # Nearly all variables are the very same in both, and this is where a long script spends its time.
    ours, theirs = first.variables, second.variables
    changed = [name for name, variable in theirs.items() if ours.get(name) is not variable]
    for name in (*changed, *(ours.keys() - theirs.keys())):
        merged.variables[name] = merge_variables(name, first.get(name), second.get(name), cause)
    merged.scopes = tuple(_merge_scopes(first, second, depth, cause) for depth in range(len(first.scopes)))

    if first.functions is not second.functions:
        merged.functions = {}
        for name in first.functions | second.functions:
            definitions = first.functions.get(name, (None,))
            others = second.functions.get(name, (None,))
            merged.functions[name] = (*definitions, *(other for other in others if other not in definitions))

    merged.written = merge_written(first.written, second.written)
    if first.exports_all != second.exports_all:
        merged.exports_all = None
    if first.folder != second.folder:
        merged.folder = None
    merged.lost_at = first.lost_at or second.lost_at
    merged.unread_code = tuple(dict.fromkeys(first.unread_code + second.unread_code))
    return merged


def merge_written(first: dict[str, Text | None], second: dict[str, Text | None]) -> dict[str, Text | None]:
    """Return the files that either branch has written, with their text only where both have written the same."""
    if first is second:
        return first
    merged = {}
    for path in first | second:
        text, other = first.get(path), second.get(path)
        if text is None or other is None or _outline(text) != _outline(other):
            text = None
        merged[path] = text
    return merged


def is_unchanged(before: State, merged: State) -> bool:
    """Return whether merging another branch into a state has left it as it was."""
    return vars(before) == vars(merged)


def _merge_scopes(first: State, second: State, depth: int, cause: str) -> dict[str, Hidden]:
    one, other = first.scopes[depth], second.scopes[depth]
    merged = {}
    for name in one | other:
        if name in one and name in other:
            variable = merge_variables(name, one[name].variable, other[name].variable, cause)
            merged[name] = Hidden(variable, one[name].is_sure and other[name].is_sure)
        else:
            merged[name] = Hidden((one | other)[name].variable, is_sure=False)
    return merged


def merge_variables(name: str, first: Variable, second: Variable, cause: str) -> Variable:
    """Return what is known of a variable that may be either of two. It equals `first` if that covers both."""
    if first is second:
        return first
    attributes = first.attributes | second.attributes
    differing = first.attributes ^ second.attributes
    if EXPORTED in differing:
        attributes = attributes - {EXPORTED} | {PERHAPS_EXPORTED}
    if INTEGER in differing:
        attributes |= NOT_FOLLOWED
    is_array = first.is_array or second.is_array
    is_inherited = first.is_inherited and second.is_inherited
    assumed_past = tuple(dict.fromkeys(first.assumed_past + second.assumed_past))

    elements = _merge_elements(name, first.elements, second.elements, cause, is_array=is_array)
    if first.is_inherited != second.is_inherited and not elements:  # One branch has unset it.
        elements = (anything(name, cause),)
    return Variable(elements, is_array, attributes, is_inherited, assumed_past)


def _merge_elements(
    name: str, first: tuple[Text, ...], second: tuple[Text, ...], cause: str, *, is_array: bool
) -> tuple[Text, ...]:
    """Return the elements that both start with, and then any number of unknown ones."""
    merged: list[Text] = []
    for one, other in zip(first, second, strict=False):
        if _outline(one) == _outline(other):
            merged.append(one)
        elif is_array or is_many(one) or is_many(other):
            break
        else:
            merged.append(_merge_texts(one, other, unknown(f"${name}", cause)))
    if len(merged) == len(first) == len(second):
        return tuple(merged)
    # An open end that is there already is kept, so that a loop which appends to an array comes to rest.
    for index in (len(merged) - 1, len(merged)):
        if 0 <= index < len(first) and len(first[index]) == 1 and first[index][0].is_many and first[index][0].cause:
            return (*merged[:index], first[index])
    return (*merged, anything(name, cause))


def _merge_texts(first: Text, second: Text, rest: Piece) -> Text:
    """Return the whole words that both texts start with, and then something unknown."""
    one, other = _characters(first), _characters(second)
    length = len(os.path.commonprefix([one, other]))
    while length and not (_WORD_ENDS.match(one, length) and _WORD_ENDS.match(other, length)):
        length -= 1
    length = len(one[:length].rstrip(f" \t\n{_MORE_WORDS}"))
    merged = (*sliced(first, 0, length), rest._replace(starts_word=length > 0))
    if _outline(merged) == _outline(first):
        return first
    return merged


def _characters(text: Text) -> str:
    characters = []
    for piece in text:
        if piece.starts_word:
            characters.append(_MORE_WORDS)
        elif piece.cause:
            characters.append(GAP)
        else:
            characters.append(piece.text)
    return "".join(characters)


def _outline(text: Text) -> tuple[str, bool, list[str]]:
    """Return all that is known of a text, without where it was written or why parts of it are unknown."""
    return _characters(text), is_many(text), [piece.path for piece in text if piece.path is not None]
