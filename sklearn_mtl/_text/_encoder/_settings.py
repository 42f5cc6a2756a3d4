"""How a model turns a text into a vector, read from the files of sentence-transformers."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ._files import Source, converted_from
from ._pooling import POOLINGS

#: Older files have one flag for each pooling.
_FLAGS = {"cls": "cls_token"} | {name: f"{name}_tokens" for name in ("max", "mean", "weightedmean")}

#: The limits of popular models with mean pooling, for folders that hold a bare conversion of one.
_KNOWN_LIMITS = {
    "sentence-transformers/all-MiniLM-L6-v2": 256,
    "sentence-transformers/all-MiniLM-L12-v2": 128,
    "sentence-transformers/all-mpnet-base-v2": 384,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 128,
}

#: The families that follow BERT's layout, and the position that each gives to the first token.
FIRST_POSITIONS = {"bert": 0, "camembert": 2, "mpnet": 2, "roberta": 2, "xlm-roberta": 2}


class Settings(NamedTuple):
    prefix: str
    pools_prefix: bool
    lowercase: bool
    max_length: int
    poolings: tuple[str, ...]
    #: The kind and folder of each module that follows the pooling.
    layers: tuple[tuple[str, Path], ...]
    max_width: int | None


def read_json(file: Path) -> Any:
    """Return what a file holds, or no settings if it does not exist."""
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from error


def read_settings(
    source: Source, prefix: str | None, pooling: str | None, max_length: int | None
) -> Settings:
    """Return the model's settings, with those that the user gave in their place."""
    folder, config = source.settings, read_json(source.folder / "config.json")
    general = read_json(folder / "config_sentence_transformers.json")
    transformer = read_json(folder / "sentence_bert_config.json")
    own_length, modules = transformer.get("max_seq_length"), _modules(folder)
    pooler = read_json(
        modules[1][1] / "config.json" if modules else folder / "1_Pooling/config.json"
    )
    if not pooler:
        # sentence-transformers takes the mean for a plain transformer, but a conversion isn't one.
        origin = converted_from(folder)
        known = _KNOWN_LIMITS.get(origin or config.get("_name_or_path"))
        if (modules or (origin and not known)) and not pooling:
            raise ValueError(
                f"{folder} lacks the pooling settings of {origin or 'its model'}. Copy its "
                "modules.json, sentence_bert_config.json and 1_Pooling there, or give pooling and "
                "max_length."
            )
        own_length = own_length or known
    if prefix is None:
        prefix = (general.get("prompts") or {}).get(general.get("default_prompt_name")) or ""
    return Settings(
        prefix=prefix,
        pools_prefix=pooler.get("include_prompt", True),
        lowercase=transformer.get("do_lower_case", False),
        max_length=_max_length(folder, config, own_length, max_length),
        poolings=(pooling,) if pooling else _poolings(pooler),
        layers=tuple(modules[2:]),
        max_width=general.get("truncate_dim"),
    )


def _modules(folder: Path) -> list[tuple[str, Path]]:
    listed = read_json(folder / "modules.json")
    types = [module["type"] for module in listed]
    # Classes from elsewhere are the repository's own code, whatever they are called.
    kinds = [t.rpartition(".")[2] if t.startswith("sentence_transformers.") else "" for t in types]
    if listed and (
        kinds[:2] != ["Transformer", "Pooling"] or {*kinds[2:]} - {"Dense", "Normalize"}
    ):
        raise ValueError(
            f"The model in {folder} consists of {', '.join(types)}. SentenceEncoder runs only a "
            "Transformer, a Pooling, and then Dense and Normalize modules. Use a "
            "SentenceTransformer for this one."
        )
    return [(kind, folder / module["path"]) for kind, module in zip(kinds, listed, strict=True)]


def _poolings(pooler: dict[str, Any]) -> tuple[str, ...]:
    flagged = [name for name in POOLINGS if pooler.get(f"pooling_mode_{_FLAGS.get(name, name)}")]
    names = pooler.get("pooling_mode") or flagged or "mean"
    names = (names,) if isinstance(names, str) else tuple(names)
    if unknown := set(names) - POOLINGS.keys():
        raise ValueError(f"The model's pooling {min(unknown)!r} is not one of {list(POOLINGS)}.")
    return names


def _max_length(folder: Path, config: dict[str, Any], own: int | None, given: int | None) -> int:
    positions = config.get("max_position_embeddings")
    if positions:
        positions -= FIRST_POSITIONS.get(config.get("model_type", ""), 0)
    if given:
        if given > (positions or given):
            raise ValueError(f"max_length is {given}, but the model has {positions} positions.")
        return int(given)
    own = own or read_json(folder / "tokenizer_config.json").get("model_max_length")
    # transformers writes a huge number for "no limit".
    return int(min((limit for limit in (own, positions) if limit and limit < 1e9), default=512))
