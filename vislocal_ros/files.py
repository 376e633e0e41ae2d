"""Writing a file whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vislocal_ros.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block succeeds."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing_output(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """As `replacing`, for a path that a user gave. It fails at once where it cannot be written."""
    try:
        if os.path.lexists(path) and not (path.is_file() and is_ours(path)):
            raise InputError(f"{path} exists and is not {kind}. Choose another -o.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.resolve()) as temporary:
            temporary.touch()
            yield temporary
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
