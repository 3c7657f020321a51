"""Writing files so that parallel fits never take each other's, and readers never see half."""

import itertools
import os
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_under_free_name(path: Path, content: bytes) -> Path:
    """Write to ``fit.csv`` or, if that exists, to the first free one of ``fit-1.csv``, ..."""
    for number in itertools.count():
        candidate = path.with_stem(f"{path.stem}-{number}") if number else path
        # A lock beside the file, so that the file itself never exists empty.
        lock = candidate.with_name(f".{candidate.name}.lock")
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            if not candidate.exists():
                write_atomically(candidate, content)
                break
        finally:
            lock.unlink()
    return candidate
