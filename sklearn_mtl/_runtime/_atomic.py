"""Replacing a file all at once."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of ``path`` if the block ends without an error.

    The old file's bytes never change, so whoever has it open or mapped is not disturbed.
    """
    target = Path(path).resolve()  # A link stays a link.
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write to {os.fspath(path)!r}: it is a folder or a device.")
    # Not from tempfile, whose files only their owner can read.
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("x+b") as file:
            with suppress(OSError):  # There is no old file, or the file system has no modes.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could keep the new name without the bytes.
        draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.errno:
            error.filename = os.fspath(path)  # The caller has never heard of the draft.
        raise
