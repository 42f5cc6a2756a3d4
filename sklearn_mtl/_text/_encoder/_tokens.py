"""From a text to the numbers of its first tokens."""

from pathlib import Path
from typing import Any

import tokenizers

from ._settings import Settings

#: So many characters for each token that the first cut of a long text nearly always has enough.
_CHARACTERS_PER_TOKEN = 8
#: Read beyond a cut that has enough tokens, so that the last of them is not from half a word.
_MARGIN = 256


class Tokenizer:
    def __init__(self, file: Path, settings: Settings) -> None:
        if not file.is_file():
            raise FileNotFoundError(f"The model in {file.parent} lacks its {file.name}.")
        self._settings = settings
        try:
            self._tokenizer = _load(file, settings.max_length)
        except Exception as error:  # Before 1.0, tokenizers raises nothing more specific.
            raise ValueError(f"{file} cannot be read as a tokenizer: {error}") from error
        if len(self._encode("")) >= settings.max_length:
            raise ValueError(f"max_length={settings.max_length} leaves no room for the text.")
        #: How many tokens at the start are not pooled: the prefix's, without the closing one.
        self.n_skipped = 0
        if settings.prefix and not settings.pools_prefix:
            opening, longer = self._encode(""), self._encode("a")
            self.n_skipped = len(opening) - (opening[-1:] == longer[-1:])

    def __call__(self, text: str) -> list[int]:
        """Tokenise only as much of a long text as the model reads."""
        limit = self._settings.max_length
        cut = _CHARACTERS_PER_TOKEN * limit
        while cut + _MARGIN < len(text) and len(self._encode(text[:cut])) < limit:
            cut *= 4
        return self._encode(text[: cut + _MARGIN])

    def _encode(self, text: str) -> list[int]:
        text = (self._settings.prefix + text).strip()
        text = text.encode(errors="replace").decode()  # Rust's strings hold no lone surrogates.
        return self._tokenizer.encode(text.lower() if self._settings.lowercase else text).ids


def _load(file: Path, max_length: int) -> Any:
    library: Any = tokenizers
    tokenizer = library.Tokenizer.from_file(str(file))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = None, library.Truncation(max_length)
        return tokenizer.compile()
    # Before 1.0, which is what transformers installs.
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    return tokenizer
