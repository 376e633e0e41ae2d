import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


def missing(reason):
    """Skips a test for users, and fails it in CI, where everything must be present."""
    (pytest.fail if os.environ.get("VISLOCAL_NO_SKIP") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        missing("the public recordings are not in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def town_recordings(tmp_path_factory):
    """A folder with `day/` and `night/`, and their poses in `day.csv` and `night.csv`."""
    from vislocal_ros.simulation import Renderer, Town, drive, record

    folder, town = tmp_path_factory.mktemp("town"), Town()
    record(folder / "day", Renderer(town, "day"), drive(town))
    repeat = drive(town, visit=1, step_m=0.8, offset_m=0.5)
    record(folder / "night", Renderer(town, "night", visit=1), repeat)
    return folder


@pytest.fixture(scope="session")
def town_map(town_recordings):
    """The town by day, with poses."""
    from vislocal_ros import build_map

    folder = town_recordings
    return build_map(folder / "day", folder / "map", poses=folder / "day.csv")
