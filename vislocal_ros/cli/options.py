"""Options that several commands share."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from vislocal_ros.errors import InputError

if TYPE_CHECKING:
    from vislocal_ros.config import Config

MapPath = Annotated[Path, Argument(metavar="MAP", help="A folder made by `vislocal map`.")]
Source = Annotated[Path, Argument(metavar="SOURCE", help="A folder of images, in natural order.")]
Camera = Annotated[Literal["front"], Option(help="The kind of camera.")]
Stamps = Annotated[Path | None, Option(metavar="FILE", help="The images' times, in seconds.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="The images' rate; 10 by default.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, as YAML.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.")
]
Backend = Annotated[str | None, Option(metavar="NAME", help="The engine: auto, openvino or cpu.")]


def resolve(
    file: Path | None, assignments: list[str] | None, named: Mapping[str, object] | None = None
) -> "Config":
    """The file, then `--set`, then the options that stand for a setting, where they were given."""
    from vislocal_ros.config import Config

    given = {key: value for key, value in (named or {}).items() if value is not None}
    return Config.load(file, assignments or ()).updated(given)


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuses an output that is one of `inputs`, or lies in a map."""
    from vislocal_ros.maps.manifest import MANIFEST, PARTS

    target = Path(os.path.realpath(output))
    if target in {Path(os.path.realpath(each)) for each in inputs if each}:
        raise InputError(f"{output} is also an input. Choose another -o.")
    for folder in target.parents:
        if all(os.path.lexists(folder / name) for name in (MANIFEST, PARTS)):
            raise InputError(f"{output} lies inside the map {folder}. Choose another -o.")
