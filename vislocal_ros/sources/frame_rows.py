"""Which row of a table belongs to which frame."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from vislocal_ros.errors import InputError
from vislocal_ros.sources.table import Table


def rows_of_frames(table: Table, names: Sequence[str]) -> list[int]:
    """The row for each file name, by the `frame` column. Rows of other frames are left out."""
    exact: dict[str, set[str]] = defaultdict(set)
    loose: dict[str, set[str]] = defaultdict(set)
    for name in names:
        file_name = _file_name(name)
        exact[file_name].add(name)
        for spelling in (file_name, PurePosixPath(file_name).stem):
            loose[spelling.casefold()].add(name)

    rows: dict[str, int] = {}
    for row, cell in enumerate(table.columns["frame"]):
        file_name = _file_name(cell)
        fitting = sorted(exact.get(file_name) or loose.get(file_name.casefold(), set()))
        if len(fitting) > 1:
            raise table.error(
                row, f"frame {cell!r} fits {fitting[0]} and {fitting[1]}; write the whole file name"
            )
        if fitting and (first := rows.setdefault(fitting[0], row)) != row:
            raise table.error(
                row, f"frame {cell!r} is also on line {table.lines[first]}; keep one of the two"
            )

    if missing := [name for name in names if name not in rows]:
        # A row that fits no frame is likely to show how the spellings differ.
        spare = min(set(range(len(table.lines))) - set(rows.values()), default=None)
        hint = ""
        if spare is not None:
            hint = f" (line {table.lines[spare]}, {table.columns['frame'][spare]!r}, fits no frame)"
        raise InputError(
            f"{table.path} has no row for {len(missing)} of {len(names)} frames, the first being "
            f"{missing[0]}{hint}; add rows with those file names, or remove the images"
        )
    return [rows[name] for name in names]


def _file_name(text: str) -> str:
    # macOS stores accents apart from their letters, and pasted text has no-break spaces.
    return unicodedata.normalize("NFKC", text).replace("\\", "/").rpartition("/")[2]
