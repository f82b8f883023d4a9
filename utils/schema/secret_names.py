"""Names that plainly say that their value is a secret."""

from __future__ import annotations

import re

MASK = "***"
_KEYS = ("api", "access", "secret", "private", "license", "wandb", "openai")
_ENDINGS = ("_password", "_passwd", "_passphrase", "_secret", "_apikey", *(f"_{kind}_key" for kind in _KEYS))
# Most tokens in this field are a tokenizer's, so the word before `_token` has to name a service or a login.
_TOKEN_OWNERS = {"hub", "hf", "huggingface", "ms", "modelscope", "api", "auth", "access", "bearer", "refresh"}
_TOKEN_OWNERS |= {"session", "secret", "oauth", "github", "gh", "gitlab", "wandb", "neptune", "mlflow", "tracking"}
_TOKEN_OWNERS |= {"slack", "telegram", "discord", "webhook"}


def is_secret_name(name: str) -> bool:
    """`hub_token`, `api_key` and `DB_PASSWORD` are. `pad_token` and `key` are not."""
    words = "_" + name.lower().replace("-", "_")
    if words.endswith("_token"):
        return words == "_token" or words.split("_")[-2] in _TOKEN_OWNERS
    return words.endswith(_ENDINGS)


def masked_assignments(text: str) -> str:
    """Return a text in which the value of each `NAME=value` or `--name=value` that names a secret is masked."""
    return _masked(r"(?<![\w-])([\w-]+)=", text)


def masked_command(text: str) -> str:
    """Return a shell's text with each secret masked, also one that is the word after its flag."""
    return _masked(r"(?<![\w-])(--[\w-]+)[ \t]+(?!--)", masked_assignments(text))


def _masked(name_pattern: str, text: str) -> str:
    """A value that is only a variable's name, as in `"$HF_TOKEN"`, gives nothing away."""
    value_pattern = re.compile(r"""'[^']*'|"[^"]*"|[^\s'"]+""")
    kept, position = [], 0
    for name in re.finditer(name_pattern, text):
        if name.start() < position or not is_secret_name(name[1].lstrip("-")):
            continue
        value = value_pattern.match(text, name.end())
        if value and not re.fullmatch(r'"?\$\{?\w+\}?"?', value[0]):
            kept += [text[position : value.start()], MASK]
            position = value.end()
    return "".join([*kept, text[position:]])
