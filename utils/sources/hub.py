"""`hf://org/name`: a model's config.json, from the Hugging Face Hub or its local cache."""

from __future__ import annotations

from ..problems import Origin, printable, refusal


def download_config(name: str) -> str:
    """The path of the file. `hf://org/name@revision` picks a branch, a tag or a commit."""
    origin = Origin(printable(name, 200))
    try:
        import huggingface_hub
    except ImportError:
        message = "needs the huggingface_hub package (runcard's `hub` extra); or give the path of config.json"
        raise refusal("unreadable-file", message, origin) from None
    repository, _, revision = name.removeprefix("hf://").removesuffix("/config.json").strip("/").partition("@")
    try:
        return str(huggingface_hub.hf_hub_download(repository, "config.json", revision=revision or None))
    except Exception as error:  # Its exceptions, and those of its HTTP library, differ between releases.
        reasons = {
            "LocalEntryNotFoundError": "the Hub is offline or refused the request, and the cache does not have it",
            "GatedRepoError": "the model is gated; accept its terms and log in",
            "RepositoryNotFoundError": "there is no such model, or it is private",
            "RevisionNotFoundError": "there is no such revision",
        }
        reason = reasons.get(type(error).__name__) or printable(str(error).strip().partition("\n")[0], 200)
        raise refusal("unreadable-file", f"config.json could not be fetched: {reason}", origin) from None
