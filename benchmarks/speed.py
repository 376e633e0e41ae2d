"""Time from the encoded image to the estimate, beside the baseline; and the commands. Needs torch.

Run it on a quiet machine. The contenders take turns in blocks, so that drift hits all alike.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.baseline import Baseline
from benchmarks.tables import print_table
from benchmarks.trials import CORRIDOR, DATA, GARDENS, STROMOVKA, Pair, Trials
from vislocal_ros import Config, Localizer
from vislocal_ros.config import Backend
from vislocal_ros.sources.images import decode_image, read_image

FRAMES = 100
BLOCK = 25
# Started from a small process: a child's peak memory is never less than its parent's was.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def median_ms(contenders: list[Callable[[bytes], object]], images: list[bytes]) -> list[float]:
    times: list[list[float]] = [[] for _ in contenders]
    for first in range(0, len(images), BLOCK):
        for contender, taken in zip(contenders, times, strict=True):
            for image in images[first : first + BLOCK]:
                start = time.perf_counter()
                contender(image)
                taken.append(1000 * (time.perf_counter() - start))
    return [median(each) for each in times]


def per_frame(trials: Trials, baselines: list[Baseline], pair: Pair, scale: int) -> list[object]:
    files = trials.files(pair.data_set, pair.repeat)[:FRAMES]
    images = [file.read_bytes() for file in files]
    if scale > 1:
        enlarged = (cv2.resize(decode_image(each), None, fx=scale, fy=scale) for each in images)
        images = [cv2.imencode(".jpg", each)[1].tobytes() for each in enlarged]
    taught = [baselines[1].patches(read_image(f)) for f in trials.files(pair.data_set, pair.teach)]
    for baseline in baselines:
        baseline.teach(taught)
    on_cpu = Config().updated({"runtime.backend": "cpu"})
    localizers = [Localizer(trials.map(pair)), Localizer(trials.map(pair), on_cpu)]
    with threadpool_limits(1):  # As the localizer does; it makes the baseline faster too.
        base, base_on_ours, ours, ours_on_cpu = median_ms(
            [
                *(lambda image, b=b: b.match(b.patches(decode_image(image))) for b in baselines),
                *(lambda image, each=each: each.localize(image, 0.0) for each in localizers),
            ],
            images,
        )
    height, width = decode_image(images[0]).shape[:2]
    ratios = (f"{ratio:.1f}×" for ratio in (base / ours, base_on_ours / ours, base / ours_on_cpu))
    return [f"{pair.repeat}, {width}×{height}", ours, base, *ratios]


def command(name: str, *arguments: object) -> list[object]:
    program = Path(sys.executable).with_name("vislocal")
    line = [sys.executable, "-c", MEASURE, program, *map(str, arguments)]
    seconds, megabytes = map(float, subprocess.check_output(line).split())
    return [name, seconds, round(megabytes)]


def main(scratch: Path) -> None:
    trials = Trials(scratch)
    baselines = [Baseline(), Baseline(Backend.OPENVINO)]
    cases = [(CORRIDOR, 1), (GARDENS[0], 1), (GARDENS[2], 1), (STROMOVKA, 1), (GARDENS[2], 2)]
    print_table(
        ["JPEG", "ms", "baseline, ms", "ratio", "baseline on OpenVINO", "both on ONNX Runtime"],
        [per_frame(trials, baselines, *case) for case in cases],
    )

    rows = [command("`--help`", "--help")]
    for data_set, teach, repeat in [
        ("gardens_point", "day_right", "night_right"),
        ("nordland_64x32", "summer", "winter"),
    ]:
        folder, map = DATA / data_set, scratch / data_set
        size = f"{len(trials.files(data_set, teach))} images ({data_set})"
        rows.append(command(f"`map`, {size}", "map", folder / teach, "-o", map))
        output = scratch / "out.csv"
        rows.append(command(f"`localize`, {size}", "localize", map, folder / repeat, "-o", output))
    print_table(["command", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
