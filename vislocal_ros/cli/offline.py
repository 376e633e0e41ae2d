"""The commands that need no ROS. Each imports what it needs, so that `--help` is quick."""

import json
import logging
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

from typer import Argument, Option

from vislocal_ros.cli import options
from vislocal_ros.errors import InputError

log = logging.getLogger(__name__)

_KEPT_BY_THE_MAP = ("network.", "mapping.", "place.boost")


def map_command(
    source: options.Source,
    output: Annotated[Path, Option("--output", "-o", metavar="MAP", help="The folder to make.")],
    poses: Annotated[
        Path | None, Option(metavar="FILE", help="The frames' poses. Without, x counts frames.")
    ] = None,
    spacing: Annotated[
        float | None,
        Option(metavar="METRES", help="Between keyframes; 0.5 by default, and 0 keeps all."),
    ] = None,
    preset: Annotated[Literal["default"], Option(help="The method.")] = "default",
    camera: options.Camera = "front",
    replace: Annotated[bool, Option("--replace", help="Replace the map that is there.")] = False,
    stamps: options.Stamps = None,
    rate: options.Rate = None,
    backend: options.Backend = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Build a map from one recording."""
    from vislocal_ros.mapper import build_map

    if spacing and not poses:
        raise InputError("--spacing is in metres, so it needs --poses. Add those, or leave it out.")
    options.check_output(output)
    named = {"runtime.backend": backend, "mapping.spacing_m": spacing}
    settings = options.resolve(config, assignments, named)
    built = build_map(
        source, output, poses=poses, stamps=stamps, rate_hz=rate, config=settings, replace=replace
    )
    print(f"Wrote {output}: {len(built.keyframes)} keyframes in the frame `{built.frame_id}`.")


def localize(
    map: options.MapPath,
    source: options.Source,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.csv", help="A row per frame.")],
    single_shot: Annotated[bool, Option("--single-shot", help="Judge each frame alone.")] = False,
    camera: options.Camera = "front",
    stamps: options.Stamps = None,
    rate: options.Rate = None,
    backend: options.Backend = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Localize every frame of a recording on a map."""
    from vislocal_ros.evaluation.run import results_file, run
    from vislocal_ros.fusion.estimate import State
    from vislocal_ros.localizer import Localizer
    from vislocal_ros.maps.map import Map
    from vislocal_ros.sources.recording import Recording

    settings = options.resolve(config, assignments, {"runtime.backend": backend})
    for assignment in assignments or ():
        if assignment.strip().startswith(_KEPT_BY_THE_MAP):
            log.warning("--set %s has no effect here. Give it to `vislocal map`.", assignment)
    options.check_output(output, stamps, config)
    opened = Map.open(map)
    recording = Recording(source, stamps=stamps, rate_hz=rate)
    states: Counter[State] = Counter()
    latencies = []
    with results_file(output) as write:
        for result in run(Localizer(opened, settings, single_shot=single_shot), recording):
            write(result)
            states[result.estimate.state] += 1
            if result.latency_ms is not None:
                latencies.append(result.latency_ms)
    counts = ", ".join(f"{states[state]} {state}" for state in State)
    print(f"Wrote {output}: {counts}; median {median(latencies):.1f} ms a frame.")


def info(
    map: options.MapPath,
    as_json: Annotated[bool, Option("--json", help="Print it for a program to read.")] = False,
) -> None:
    """Check a map and describe it."""
    from vislocal_ros.maps.map import Map

    summary = Map.open(map).summary()
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    length = summary["length_m"]
    size = summary["image_size"]
    taught = "{name}: {frames} frames, {unreadable} unreadable"
    lines = {
        "Map": "{path} (format {format_version}, revision {revision})".format(**summary),
        "Frame": "route: x counts frames" if length is None else f"map: {length} m long",
        "Taught on": "; ".join(taught.format(**each) for each in summary["traversals"]),
        "Keyframes": "{keyframes}, at {places} places".format(**summary),
        "Images": f"{size['width']}×{size['height']}",
        "Preset": "{preset}, with weights trained on {weights}".format(**summary),
        "Size": f"{summary['bytes_per_keyframe'] / 1e3:.0f} KB a keyframe, "
        f"and {summary['network_bytes'] / 1e6:.0f} MB for the network",
    }
    for label, text in lines.items():
        print(f"{label:<10} {text}")


def train(
    data: Annotated[
        str, Argument(metavar="DATA", help="CamVid's folder, or `town` for the rendered one.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="WEIGHTS.onnx", help="A new file.")],
    views: Annotated[int, Option(min=1, max=20_000, help="Augmented images to learn from.")] = 2200,
    epochs: Annotated[int, Option(min=1, help="Passes over them.")] = 12,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
) -> None:
    """Train the network that marks stable structure."""
    from vislocal_ros.files import writing_output

    options.check_output(output)
    try:
        from vislocal_ros.networks import datasets, export, training
    except ModuleNotFoundError as error:
        raise InputError(
            f'Training needs {error.name}. In the checkout, run make dev or pip install ".[train]"'
        ) from error

    settings = options.resolve(config, assignments).network
    splits = datasets.town() if data == "town" else datasets.camvid(Path(data))
    with writing_output(output, "to be overwritten", lambda _: False) as temporary:
        trained = training.train(splits, settings, views=views, epochs=epochs)
        export.export(trained, temporary, settings, splits.name)
    print(f"Wrote {output}: IoU {trained.val_iou:.3f} on val, {trained.test_iou:.3f} on test.")
