"""Finding a model's files. Only settings and weights are downloaded, and only for a name."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import ModelCard, snapshot_download
from huggingface_hub.utils import tqdm

_SETTINGS = [
    "README.md",
    "modules.json",
    "tokenizer.json",
    "*config*.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
]
#: The first that exists is used. Other files that start with its name may hold part of it.
WEIGHTS = ["onnx/model.onnx", "model.onnx", "model.safetensors"]


class Source(NamedTuple):
    """Where a model is. It changes when the files do, so it can key a cache."""

    folder: Path
    #: The folder with the settings of sentence-transformers, which conversions often lack.
    settings: Path
    revision: str | None = None
    stamps: frozenset[tuple[Path, int, int]] = frozenset()


def locate(model: str | os.PathLike[str], revision: str | None) -> Source:
    if os.path.isdir(model):
        folder = Path(model).resolve()
        patterns = _SETTINGS + [f"{name}*" for name in WEIGHTS]
        files = {file: file.stat() for pattern in patterns for file in folder.glob(pattern)}
        stamps = frozenset((file, s.st_size, s.st_mtime_ns) for file, s in files.items())
        return Source(folder, folder, stamps=stamps)
    if not isinstance(model, str) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise FileNotFoundError(
            f"{os.fspath(model)!r} is neither a folder nor a full name on huggingface.co, such as "
            "'sentence-transformers/all-MiniLM-L6-v2'."
        )
    return _named(model, revision)


def find_weights(folder: Path) -> Path:
    for name in WEIGHTS:
        if (folder / name).is_file():
            return folder / name
    raise FileNotFoundError(
        f"{folder} has none of {', '.join(WEIGHTS)}. Pickled weights are not read, since they can "
        "run code. Save the model again with sentence-transformers, or export it to ONNX."
    )


def converted_from(folder: Path) -> str | None:
    """Return the model of which this one's card calls it a conversion."""
    if not (folder / "README.md").is_file():
        return None
    card = ModelCard.load(folder / "README.md", ignore_metadata_errors=True).data
    if card.get("library_name") != "transformers.js" and (
        card.get("base_model_relation") != "quantized"
    ):
        return None
    origin = card.get("base_model")
    return origin[0] if isinstance(origin, list) and origin else origin or None


#: What names have stood for in this process, so that only the first use asks the hub.
_downloaded: dict[tuple[str, str | None], Source] = {}


def _named(name: str, revision: str | None) -> Source:
    if (name, revision) not in _downloaded:
        folder = settings = _download(name, revision, *_SETTINGS)
        for weights in WEIGHTS:
            # The client warns if no file matches, so ask again for one that does.
            _download(name, folder.name, f"{weights}*", "tokenizer.json")
            if (folder / weights).is_file():
                break
        if not (folder / "modules.json").is_file() and (origin := converted_from(folder)):
            settings = _download(origin, None, *_SETTINGS)
        source = Source(folder, settings, revision=folder.name)
        _downloaded[name, revision] = _downloaded[name, source.revision] = source
    return _downloaded[name, revision]


class _LateBar(tqdm):
    """Shows only for a download that takes a while, and so not for files that are already here."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"delay": 2})


def _download(name: str, revision: str | None, *patterns: str) -> Path:
    # One worker keeps to the connection that listed the files. httpcore2 2.19 cannot open another
    # if HF_HUB_ETAG_TIMEOUT is over 24 days.
    options: dict[str, Any] = {"max_workers": 1, "tqdm_class": _LateBar}
    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=[*patterns], **options)
        )
    except Exception as error:  # The client's errors have no base class in common.
        raise OSError(
            f"There is no folder {name!r}, and no model of that name could be downloaded from "
            "huggingface.co. Check the name and the connection, log in with 'hf auth login' if "
            f"the model is private, or give a folder that holds it. The cause: {error}"
        ) from error
