"""Names that plainly say that their value is a secret."""

from __future__ import annotations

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
