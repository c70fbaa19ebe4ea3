"""An encoder's small files, read without importing transformers."""

from pathlib import Path


def encoder_file(name: str, revision: str | None, path: str) -> Path | None:
    """One file of a folder or of a model on the hub; `None` if it has no such file."""
    if Path(name).is_dir():
        return file if (file := Path(name, path)).is_file() else None
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, path, revision=revision))
    except errors.EntryNotFoundError:
        return None
