"""Recall against the baseline, what each stage adds, and the stable mask's IoU. Needs torch."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.baseline import Baseline
from benchmarks.tables import print_table
from benchmarks.trials import PAIRS, Pair, Trials, camvid_iou, judged
from vislocal_ros import Config, Localizer
from vislocal_ros.evaluation.measures import RouteRun
from vislocal_ros.sources.images import read_image


def recall(pair: Pair, matches: list[int]) -> float:
    untracked = np.zeros(len(matches), bool)
    return RouteRun(np.arange(len(matches)), np.array(matches), untracked, pair.tolerance).recall


def baseline_recalls(pairs: list[Pair]) -> list[float]:
    baseline = Baseline()

    @cache
    def patches(data_set: str, name: str) -> list[np.ndarray]:
        return [baseline.patches(read_image(file)) for file in Trials.files(data_set, name)]

    recalls = []
    for pair in pairs:
        baseline.teach(patches(pair.data_set, pair.teach))
        matches = [baseline.match(each) for each in patches(pair.data_set, pair.repeat)]
        recalls.append(recall(pair, matches))
    return recalls


def as_users_run_it(trials: Trials, pair: Pair, single_shot: bool) -> RouteRun:
    localizer = Localizer(trials.map(pair), single_shot=single_shot)
    files = trials.files(pair.data_set, pair.repeat)
    estimates = [localizer.localize(file, number / 10) for number, file in enumerate(files)]
    return judged(pair, range(len(files)), estimates)


def descriptor_recall(trials: Trials, pair: Pair) -> float:
    """The first candidate of a search that remembers nothing is FAISS's best match."""
    search = trials.search((pair.data_set, pair.teach, None))
    matches = []
    for features in trials.features(trials.map(pair), pair.data_set, pair.repeat):
        search.forget()
        matches.append(search.observe(features, 0.0).candidates["keyframe"][0])
    return recall(pair, matches)


def main(scratch: Path) -> None:
    default = Trials(scratch / "default")
    plain = Trials(scratch / "plain", Config().updated({"place.boost": 0}))
    town = Trials(scratch / "town", Config().updated({"network.weights": "town"}))

    pairs = PAIRS + [pair.swapped() for pair in PAIRS]
    rows = []
    for pair, baseline in zip(pairs, baseline_recalls(pairs), strict=True):
        single, filtered = (as_users_run_it(default, pair, each) for each in (True, False))
        tracked = [filtered.tracked, f"{filtered.wrongly_tracked} of {filtered.tracking.sum()}"]
        rows.append([pair, baseline, single.recall, filtered.recall, *tracked])
    print_table(["", "baseline", "single-shot", "filtered", "tracking, %", "wrong"], rows)

    def single_shot(trials: Trials) -> list[float]:
        return [trials.run(pair, single_shot=True).recall for pair in PAIRS]

    def filtered(trials: Trials) -> list[float]:
        return [trials.run(pair).recall for pair in PAIRS]

    stages = [
        ["descriptor", *(descriptor_recall(plain, pair) for pair in PAIRS)],
        ["descriptor, boosted", *(descriptor_recall(default, pair) for pair in PAIRS)],
        ["re-ranked", *single_shot(plain)],
        ["re-ranked, boosted (`--single-shot`)", *single_shot(default)],
        ["filtered", *filtered(plain)],
        ["filtered, boosted (the default)", *filtered(default)],
        ["`town` weights, single-shot", *single_shot(town)],
        ["`town` weights, filtered", *filtered(town)],
    ]
    print_table(["", *PAIRS], stages)
    for trials in (default, town):
        print(
            f"IoU on CamVid test, {trials.config.network.weights}: {camvid_iou(trials.config):.3f}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
