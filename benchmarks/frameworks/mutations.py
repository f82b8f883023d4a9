"""Mistakes made in a sound file. Each is a list of changes: a path, and a value or REMOVED.

The pairs come from the framework's source, not from runcard's rules: the keys that one `raise` or `assert` depends on
are switched on together, to values that its conditions mention or that their types allow.
"""

import ast
import copy
import functools
import string

REMOVED = "<removed>"
KINDS = ("misspelt", "misplaced", "mistyped", "paired")


def applied(data, changes):
    data = copy.deepcopy(data)
    for (*above, last), value in changes:
        holder = data
        for key in above:
            if isinstance(holder, dict) and not isinstance(holder.get(key), (dict, list)):
                holder[key] = {}
            holder = holder[key]
        if value == REMOVED:
            del holder[last]
        else:
            holder[last] = value
    return data


def _slipped(key, random):
    if key.startswith("--") and len(key) > 4:
        return "--" + _slipped(key[2:], random)
    at = random.randrange(len(key) - 1)
    slips = [
        key[:at] + key[at + 1 :],
        key[:at] + key[at] + key[at:],
        key[:at] + key[at + 1] + key[at] + key[at + 2 :],
        key[:at] + random.choice(string.ascii_lowercase) + key[at + 1 :],
        key.removesuffix("s") if key.endswith("s") else key + "s",
        key.replace("_", "", 1).replace("ization", "isation"),
    ]
    return random.choice([slip for slip in slips if slip != key])


@functools.cache
def guarded_by(path):
    """For each `raise` or `assert` in a source file, the words and numbers of the conditions that lead to it."""
    found = []

    def walk(body, conditions):
        for node in body:
            if isinstance(node, ast.If):
                walk(node.body, [*conditions, node.test])
                walk(node.orelse, conditions)
                if isinstance(node.body[-1], ast.Return):
                    conditions = [*conditions, node.test]
            elif isinstance(node, (ast.Raise, ast.Assert)):
                parts = (part for test in [*conditions, getattr(node, "test", ast.Pass())] for part in ast.walk(test))
                words = (
                    getattr(part, "attr", None) or getattr(part, "id", None) or getattr(part, "value", None)
                    for part in parts
                )
                found.append([word for word in words if type(word) in (str, int, float)])
            elif hasattr(node, "body") and isinstance(node.body, list):
                walk(node.body, [] if isinstance(node, ast.FunctionDef) else conditions)

    walk(ast.parse(path.read_text("utf-8")).body, [])
    return found


class Mutator:
    """`level` has the keys that the file may hold."""

    def __init__(self, data, level, sources, random):
        self.data = data
        self.level = level
        self.sources = sources
        self.random = random
        self.leaves = [(path, value) for path, value in self._walk(data, ()) if self._match(path) and value is not None]

    def _walk(self, data, path):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(key, str):
                yield (*path, key), value
            if isinstance(value, (dict, list)):
                yield from self._walk(value, (*path, key))

    def _match(self, path):
        return self.level.follow(map(str, path))

    def misspelt(self):
        path, value = self.random.choice([leaf for leaf in self.leaves if len(leaf[0][-1]) > 2])
        wrong = (*path[:-1], _slipped(path[-1], self.random))
        return None if self._match(wrong) else [(wrong, value), (path, REMOVED)]

    def misplaced(self):
        path, value = self.random.choice([leaf for leaf in self.leaves if not isinstance(leaf[1], (dict, list))])
        sections = [
            place for place, inner in self.leaves if isinstance(inner, dict) and self.level.below(self._match(place))
        ]
        wrong = (*self.random.choice([(), *sections]), path[-1])
        return None if self._match(wrong) else [(wrong, value), (path, REMOVED)]

    def mistyped(self):
        path, value = self.random.choice(self.leaves)
        type_ = self._match(path).type
        if type_.only("any"):
            return None
        wrong = [] if type_.only("list") else [[value, value]]
        wrong += [] if type_.only("dict", "section") else [{"value": value}]
        if not type_.only("str") and not any(one.members[0].only("str", "any") for one in type_.only("list")):
            wrong += ["fast", _slipped(value, self.random) if isinstance(value, str) and len(value) > 2 else "8 GB"] * 2
        if type_.only("int") and not type_.only("float"):
            wrong += [2.5, 2.5]
        return [(path, self.random.choice(wrong))] if wrong else None

    def paired(self):
        words = self.random.choice([words for source in self.sources for words in guarded_by(source)])
        places = self.level.places
        paths = [(*places[word][0], word) for word in dict.fromkeys(words) if isinstance(word, str) and word in places]
        paths = [path for path in paths if self._is_plain(path)]
        chosen = self.random.sample(paths, min(len(paths), self.random.choice([2, 2, 3])))
        changes = [(self._as_written(path), self._value(self._match(path).type, words)) for path in chosen]
        return [(path, value) for path, value in changes if value is not None] or None

    def _as_written(self, path):
        """In the file's own spelling, as far as the file has it."""
        for own, _ in self.leaves:
            if len(own) == len(path) and self._match(own) == self._match(path):
                return own
        return (*self._as_written(path[:-1]), path[-1]) if len(path) > 1 else (self._match(path).group.spelt(path[0]),)

    def _is_plain(self, path):
        """It is in the release, is in no list, and does not name a file or a model."""
        steps = [self._match(path[:length]) for length in range(1, len(path) + 1)]
        is_reached = all(step and step.is_in_release for step in steps) and not any(
            step.takes_list for step in steps[:-1]
        )
        return is_reached and not path[-1].endswith(("model", "path", "_dir", "file", "deepspeed", "tokenizer"))

    def _value(self, type_, words):
        option = self.random.choice(
            [one for one in type_.options if one.kind != "none" and list(one.choices) != ["auto"]] or type_.options
        )
        if choices := list(option.choices.values()):
            mentioned = [choice for choice in choices if choice in words]
            return self.random.choice(mentioned * 4 + choices)
        if option.kind == "list":
            element = self._value(option.members[0], words)
            return None if element is None else [element]
        values = {"bool": [True, True, True, False], "int": [0, 1, 2, 2, 3, 4, 8, 64], "float": [0.0, 0.1, 0.5, 2.0]}
        texts = [
            word for word in words if isinstance(word, str) and word not in self.level.places and word.isidentifier()
        ]
        return self.random.choice((values | {"size": [16, 4096, 500_000], "str": texts}).get(option.kind) or [None])
