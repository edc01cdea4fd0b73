"""Pretrained files, from a folder or from Hugging Face."""

from __future__ import annotations

from pathlib import Path

from ..errors import InputError


def pretrained_file(model: str, name: str, key: str) -> Path:
    """The file `name` of a folder or a Hugging Face model. `key` is the config key that named the model.

    `owner/model@revision` names one revision of a model.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"{folder}: has no {name}. Point {key} at a folder with a Hugging Face model's files.")
        return folder / name
    import huggingface_hub

    huggingface_hub.logging.set_verbosity_error()
    repository, _, revision = model.partition("@")
    try:
        # A file that is here already is used as it is: a run must not depend on the network, or change with it.
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision or None))
    except Exception as error:  # noqa: BLE001  (the hub raises its HTTP client's errors as well as its own)
        raise InputError(
            f"The weights {model!r} are not on this machine, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Check the name and the network, or download them elsewhere and set {key} to "
            "their folder."
        ) from None


def pinned_name(model: str, file: Path) -> str:
    """The name that will always give this `pretrained_file`: for a model on Hugging Face, with its commit."""
    # The hub's cache keeps each file in snapshots/COMMIT/.
    return model if Path(model).expanduser().is_dir() else f"{model.partition('@')[0]}@{file.parent.name}"
