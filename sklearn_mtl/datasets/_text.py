"""Opening the text files that the loaders read."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

type Source = str | os.PathLike[str] | IO[bytes]

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class BadLine(ValueError):
    """A fault in a file, which `open_text` reports with the file's name."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


@contextmanager
def open_text(source: Source, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    """Open a path, decompressing it as its suffix says, or wrap a binary file and leave it open."""
    with ExitStack() as stack:
        binary: Any
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            binary = stack.enter_context(_OPENERS.get(Path(name).suffix.lower(), open)(name, "rb"))
        elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
            name, binary = getattr(source, "name", "the file"), source
        else:
            raise TypeError(f"Expected a path or a file opened in binary mode; got {source!r:.60}.")
        file = io.TextIOWrapper(binary, encoding=encoding, errors=errors)
        stack.callback(file.detach)
        try:
            yield file
        except BadLine as error:
            raise ValueError(f"{name}, {error}") from None
        except UnicodeError as error:
            raise ValueError(f"Cannot decode {name} ({error}). Pass its encoding.") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # The system's errors have one; the codecs' do not.
                raise
            raise ValueError(f"Cannot decompress {name}: {error}.") from None
