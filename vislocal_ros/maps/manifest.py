"""The file that lists a map's parts. Replacing it commits a change."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vislocal_ros.errors import MapError

MANIFEST = "manifest.json"
PARTS = "parts"
FORMAT = "vislocal-map"
VERSION = 1
REBUILD = "Copy the map again, or remove it and rebuild it with `vislocal map`."
_GIVE = "Give a folder made by `vislocal map`."


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Part(Record):
    """An immutable file, named by its content, so that no name can lead out of the map."""

    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    suffix: Annotated[str, Field(pattern="^[a-z]+$")]
    size: int

    def path(self, folder: Path) -> Path:
        return folder / PARTS / f"{self.sha256[:24]}.{self.suffix}"


class Traversal(Record):
    name: str
    frames: int
    unreadable: int


class Chunk(Record):
    """Consecutive keyframes of one camera on one traversal."""

    traversal: int
    keyframes: Part
    patches: Part
    stable: Part
    thumbnails: Part


class Fitted(Record):
    """Derived from the chunks, and so can be made again."""

    vocabulary: Part
    index: list[Part]
    places: Part
    reach: Part


class FrontCamera(Record):
    preset: Literal["default"]
    weights: str
    """What the network's own weights were trained on."""
    image_size: tuple[int, int]
    input_size: tuple[int, int]
    boost: float
    network: Part
    chunks: list[Chunk]
    fitted: Fitted


class Manifest(Record):
    frame_id: Literal["map", "route"]
    traversals: list[Traversal]
    front: FrontCamera

    def parts(self) -> list[Part]:
        front = self.front
        fitted = front.fitted
        parts = [front.network, fitted.vocabulary, fitted.places, fitted.reach, *fitted.index]
        for chunk in front.chunks:
            parts += [chunk.keyframes, chunk.patches, chunk.stable, chunk.thumbnails]
        return parts


def manifest_text(manifest: Manifest) -> str:
    content = manifest.model_dump(mode="json")
    envelope = {"format": FORMAT, "version": VERSION, "revision": _digest(content), "map": content}
    return json.dumps(envelope, indent=1) + "\n"


def read_manifest(folder: Path) -> tuple[Manifest, int]:
    """The manifest and the map's revision, a 32-bit checksum of it and so of every part."""
    path = folder / MANIFEST
    try:
        envelope = json.loads(path.read_bytes())
        if envelope["format"] != FORMAT:
            raise MapError(f"{folder} is not a map: {MANIFEST} is another program's. {_GIVE}")
        if envelope["version"] > VERSION:
            raise MapError(
                f"{folder} has map format {envelope['version']}, and this release reads up to "
                f"{VERSION}. Upgrade vislocal_ros."
            )
        if envelope["revision"] != _digest(envelope["map"]):
            raise MapError(f"{path} has been altered. {REBUILD}")
        return Manifest.model_validate(envelope["map"]), int(envelope["revision"], 16)
    except (FileNotFoundError, NotADirectoryError) as error:
        cause = f"is not a map: it has no {MANIFEST}" if folder.exists() else "does not exist"
        raise MapError(f"{folder} {cause}. {_GIVE}") from error
    except OSError as error:
        raise MapError(f"{path} cannot be read: {error.strerror}. {_GIVE}") from error
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        raise MapError(f"{path} is damaged. {REBUILD}") from error


def verify(part: Part, folder: Path) -> None:
    path = part.path(folder)
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise MapError(f"The map is damaged: {path}: {error.strerror}. {REBUILD}") from error
    if digest.hexdigest() != part.sha256:
        raise MapError(f"The map is damaged: {path} is cut short or altered. {REBUILD}")


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]
