"""Builds a map from one recording."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from vislocal_ros.config import Config, MappingConfig
from vislocal_ros.geometry import Pose, rotation_between
from vislocal_ros.maps.keyframes import Keyframe, Keyframes, write_chunks
from vislocal_ros.maps.manifest import FrontCamera, Manifest, Traversal
from vislocal_ros.maps.map import Map
from vislocal_ros.maps.writer import writing
from vislocal_ros.place.extractor import Extractor
from vislocal_ros.place.fitting import fit
from vislocal_ros.place.screening import warn_if_stretched
from vislocal_ros.progress import track
from vislocal_ros.runtime.assembly import assemble
from vislocal_ros.runtime.backbone import input_size, resized
from vislocal_ros.sources.frame import Frame, Image
from vislocal_ros.sources.recording import PathLike, Recording

log = logging.getLogger(__name__)

_LEAST_USEFUL_PLACES = 10


def build_map(
    source: PathLike,
    output: PathLike,
    *,
    poses: PathLike | None = None,
    stamps: PathLike | None = None,
    rate_hz: float | None = None,
    config: Config | None = None,
    replace: bool = False,
) -> Map:
    """Maps the folder of images `source` into the new folder `output`.

    With the pose file `poses` the map is metric; without, it is a route whose x counts frames.
    """
    config = config or Config()
    recording = Recording(source, stamps=stamps, rate_hz=rate_hz)
    metric = poses is not None
    route = (Pose(float(number), 0.0) for number in range(len(recording.frames)))
    frame_poses = route if poses is None else recording.poses(poses)

    with writing(Path(output).expanduser(), replace=replace) as writer:
        views = _spaced(recording, frame_poses, config.mapping if metric else None)
        first = next(views)
        image_size = first[2].shape[:2]
        size = input_size(image_size, config.network.patches)
        network, trained_on = assemble(config.network, size)
        # A map outlives the machine that made it, so it is spared the rounding of 8 bits.
        extract = Extractor(network, size, config.updated({"runtime.precision": "float"}).runtime)

        def keyframe(frame: Frame, pose: Pose, image: Image) -> Keyframe:
            warn_if_stretched(image.shape[:2], image_size)
            small = resized(image, size)
            thumbnail = resized(small, (size[0] // 2, size[1] // 2))
            return Keyframe(frame.name, frame.stamp, pose, extract(small), thumbnail)

        chunks = write_chunks(writer, (keyframe(*each) for each in chain([first], views)), 0)
        front = FrontCamera(
            preset="default",
            weights=trained_on,
            image_size=image_size,
            input_size=size,
            boost=config.place.boost,
            network=writer.add(network, "onnx"),
            chunks=chunks,
            fitted=fit(writer, Keyframes(writer.folder, chunks), config.place.boost, metric),
        )
        traversal = Traversal(
            name=recording.name, frames=len(recording.frames), unreadable=recording.unreadable
        )
        writer.commit(
            Manifest(frame_id="map" if metric else "route", traversals=[traversal], front=front)
        )

    built = Map.open(output)
    if len(built.places) < _LEAST_USEFUL_PLACES:
        log.warning(
            "The map has only %d distinct places. A match is verified against the others, so with "
            "fewer than %d, few will be. Teach a longer route.",
            *(len(built.places), _LEAST_USEFUL_PLACES),
        )
    return built


def _spaced(
    recording: Recording, poses: Iterable[Pose], spacing: MappingConfig | None
) -> Iterator[tuple[Frame, Pose, Image]]:
    """The readable frames that lie `spacing` apart. The others are never decoded."""
    last = None
    for frame, pose in zip(track(recording.frames, "Mapping"), poses, strict=True):
        here = pose.as_array()
        if spacing and last is not None:
            # Poses exactly one spacing apart are kept, however their digits were rounded.
            near = np.linalg.norm((here - last)[:3]) < 0.99 * spacing.spacing_m
            if near and rotation_between(here, last) < spacing.spacing_rad:
                continue
        if (image := recording.read(frame)) is not None:
            last = here
            yield frame, pose, image
    recording.check_any_read()
