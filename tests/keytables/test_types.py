"""The types of a key table: their text, how each kind of framework reads a value, and what help and editors get."""

import pytest

from helpers import write
from runcard.keytables.keyset import KeySet
from runcard.keytables.reading import Reader
from runcard.keytables.sections import KeySection
from runcard.keytables.table import KeyTable
from runcard.keytables.types import expected, parse_type
from runcard.problems import Origin
from runcard.sources.files import Files
from runcard.sources.nodes import WORD, Argument, Scalar, Table
from runcard.sources.stack import Stack


class Keys(KeySet):
    """A table whose key `x` has these types, one for each release from the newest down."""

    title = "Toy"

    def __init__(self, *types, reading="raw"):
        super().__init__()
        rows = [f"x\t{type_}\tNone\t\t{2 - index}.0" for index, type_ in enumerate(types)]
        inner = ["[Inner]\trefuses\traw", "size\tint\t1", "again\tInner\t?"]
        self._table = KeyTable("\n".join(["toy\t1.0 2.0", f"[Root]\trefuses\t{reading}", *rows, "y\tint\t1", *inner]))

    def table(self, package=""):
        return self._table


def read(keys, value):
    """The value of `x`, and the codes of its problems. `value` is a node, or YAML text."""
    if isinstance(value, str):
        tree = Stack(None, Files()).open(write("a.yaml", f"x: {value}"))
    else:
        tree = Table({"x": value}, value.origin)
    reader = Reader(keys, tree)
    return repr(reader.read()["x"]), " ".join(problem.code for problem in reader.problems)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("None", "null"),
        ("int(ge=1) | float | None", "an integer or a number"),
        ("size", "an integer, or a size such as 32k"),
        ("list[str] | list[int] | dict | Inner", "a list or a mapping or a section"),
        ("{'auto'} | bool", "true or false or auto"),
        ("{'a'} | any_case({'b'}) | str", "text or one of a, b"),
        (str(set(range(12))), "one of 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11"),
        (str(set(range(13))), "one of its 13 choices"),
    ],
)
def test_what_a_message_says_that_a_key_takes(text, words):
    assert expected(parse_type(text)) == words


@pytest.mark.parametrize(
    ("reading", "type_", "text", "value", "code"),
    [
        ("raw", "int", "8.0", 8, ""),
        ("words", "int", "8.0", 8, "misread-value"),
        ("words", "float", "8.0", 8.0, ""),
        ("raw", "int", "true", True, "invalid-value"),
        ("pydantic", "int", "true", True, "doubtful-value"),
        ("words", "int", "true", True, "invalid-value"),
        ("raw", "str", "true", True, "doubtful-value"),
        ("raw", "int", "010", 10, "doubtful-value"),
        ("raw", "int", "'5'", 5, "misread-value"),
        ("pydantic", "int", "'5'", 5, ""),
        ("pydantic", "int", "1e3", 1000, "misread-value"),
        ("raw", "int", "null", None, "doubtful-value"),
        ("pydantic", "int", "null", None, "invalid-value"),
        ("raw", "int | None", "None", None, "misread-value"),
        ("words", "int | None", "None", None, ""),
        ("raw", "int(ge=1)", "1", 1, ""),
        ("raw", "int(ge=1)", "0", 0, "out-of-bounds"),
        ("raw", "int(ge=1) | {0}", "0", 0, ""),
        ("raw", "float | str", "1e-4", 1e-4, "doubtful-value"),
        ("pydantic", "float | str", "1e-4", 1e-4, ""),
        ("words", "size", "2k", 2000, ""),
        ("words", "size", "2M", 2 * 1024**2, ""),
        ("words", "size(le=1000)", "1K", 1024, "out-of-bounds"),
        ("words", "int", "2k", "2k", "invalid-value"),
        ("raw", "bool", "1", True, ""),
        ("words", "bool", "1", True, "misread-value"),
        ("raw", "bool", "'true'", True, "doubtful-value"),
        ("raw", "bool", "'false'", False, "misread-value"),
        ("raw", "str", "5", "5", ""),
        ("pydantic", "str", "5", "5", "misread-value"),
        ("raw", "str", "1.10", "1.10", "misread-value"),
        ("raw", "{'no'}", "no", "no", "misread-value"),
        ("raw", "{'a'}", "A", "A", "invalid-value"),
        ("raw", "any_case({'a'})", "A", "A", ""),
        ("raw", "{1}", "true", True, "invalid-value"),
        ("raw", "list[int]", "[1, a]", [1, "a"], "invalid-value"),
        ("raw", "list[int]", "1", [1], "doubtful-value"),
        ("pydantic", "list[int]", "1", [1], "misread-value"),
        ("words", "list[int]", "1", [1], ""),
        ("raw", "int", "[1]", [1], "invalid-value"),
        ("raw", "any", "[{a: 1}]", [{"a": 1}], ""),
        ("raw", "dict[int]", "{5: a}", {5: "a"}, "invalid-value"),
        ("raw", "list", "{a: 1}", {"a": 1}, "invalid-value"),
        ("words", "dict", "'{\"a\": 1}'", {"a": 1}, ""),
        ("raw", "dict", "'{}'", "{}", "invalid-value"),
        ("raw", "list[Inner]", "[{size: 1, zq: 1}]", [{"size": 1, "zq": 1}], "unknown-key"),
    ],
)
def test_a_value_of_a_file(reading, type_, text, value, code):
    assert read(Keys(type_, reading=reading), text) == (repr(value), code)


@pytest.mark.parametrize(
    ("type_", "text", "of_a_script", "of_a_flag"),
    [
        ("int", "1e3", ("'1e3'", "invalid-value"), ("1000", "")),
        ("size", "2k", ("2000", ""), ("2000", "")),
        ("float", "nan", ("nan", "invalid-value"), ("'nan'", "invalid-value")),
        ("bool", "y", ("True", ""), ("True", "")),
        ("int | None", "None", ("'None'", "invalid-value"), ("None", "")),
        ("size | None", "None", ("None", ""), ("None", "")),
        ("{1, 2}", "2", ("2", ""), ("2", "")),
    ],
)
def test_a_word_of_a_script_and_of_a_flag(type_, text, of_a_script, of_a_flag):
    assert read(Keys(type_), Argument(text, Origin("a.sh", 1))) == of_a_script
    assert read(Keys(type_), Scalar(text, WORD, Origin("--x"))) == of_a_flag


def test_rules_get_a_choice_as_the_table_spells_it():
    reader = Reader(Keys("any_case({'Adam'})"), Stack(None, Files()).open(write("a.yaml", "x: ADAM")))
    assert (reader.read()["x"], reader.entries["x"].value) == ("ADAM", "Adam")


@pytest.mark.parametrize(
    ("type_", "takes"),
    [
        ("bool | None", "boolean only_boolean"),
        ("bool | {'auto'}", "boolean"),
        ("list[Inner]", "list"),
        ("Inner | None", "section"),
        ("dict", ""),
    ],
)
def test_what_a_key_takes(type_, takes):
    match = Keys(type_).whole_level().match("x")
    asked = ("boolean", "only_boolean", "list", "section")
    assert [name for name in asked if getattr(match, f"takes_{name}")] == takes.split()


@pytest.mark.parametrize(
    ("types", "shown"),
    [
        (["int(ge=1)", "int | str"], "int|str"),
        (["bool | {'a'}", "{'a', 'b'} | None"], "{a,b}|bool|null"),
        (["size"], "int|str"),
        (["dict[list[size]]"], "dict[str,list[int|str]]"),
        (["str | Inner", "int"], "Inner|str"),
        (["list[Inner]"], "list[Inner]"),
    ],
)
def test_help_and_editors_get_the_types_of_all_releases(types, shown):
    assert str(KeySection("toy", Keys(*types).whole_level()).fields["x"].type) == shown


def test_a_section_that_holds_itself_ends():
    inner = KeySection("toy", Keys("Inner").whole_level()).fields["x"].type.section
    assert {name: str(field.type) for name, field in inner.fields.items()} == {"size": "int", "again": "any"}


def test_only_the_rows_that_a_file_uses_are_parsed():
    keys = Keys("Inner")
    assert read(keys, "{size: 2}") == ("{'size': 2}", "")
    assert {name: list(group._forms) for name, group in keys.table().groups.items()} == {
        "Root": ["x"],
        "Inner": ["size"],
    }
