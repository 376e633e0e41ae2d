from pathlib import Path

import pytest

from vislocal_ros.cli.options import resolve
from vislocal_ros.config import Config, settings
from vislocal_ros.errors import ConfigError

PAGE = Path(__file__).parents[1] / "docs" / "configuration.md"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "robot.yaml").write_bytes(text.encode(encoding))
        return Config.load(tmp_path / "robot.yaml")

    return load


def test_an_option_overrules_set_which_overrules_the_file(tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_text("runtime: {threads: 3, backend: openvino}\nnetwork: {patches: 99}")
    assignments = ["runtime.threads=4", "runtime.threads = 5", "runtime.backend=auto"]
    config = resolve(file, assignments, {"runtime.backend": "cpu", "network.patches": None})
    runtime = config.runtime
    assert (config.network.patches, runtime.threads, runtime.backend) == (99, 5, "cpu")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("runtime:\r\n  threads: 10  # Ten\r\n", "utf-8-sig"),
        ("runtime:\n  threads: 10\n", "utf-16"),
        ("runtime.threads: '10'", "utf-8"),
        ("runtime: {threads: 010}", "utf-8"),
        ("runtime: {threads: 10}\nfusion:\nruntime: {backend: auto}", "utf-8"),
    ],
)
def test_a_file_is_read_however_it_is_spelled(load, text, encoding):
    assert load(text, encoding) == Config(runtime={"threads": 10})


@pytest.mark.parametrize("text", ["", "# Nothing yet\n", "---\n", "network: {backbone: null}"])
def test_a_file_that_changes_nothing_gives_the_defaults(load, text):
    assert load(text) == Config()


def test_an_empty_value_unsets_an_optional_setting():
    assert Config.load(None, ["network.backbone=file", "network.backbone="]) == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runtime:\n  threads: 1\n  threads: 2", "line 3: runtime.threads is set for the second"),
        ("runtime: {threads: 1}\nruntime.threads: 2", "line 2: runtime.threads is set for the"),
        ("runtime: {thread: 1}", "Did you mean runtime.threads"),
        ("threads: 1", "Did you mean runtime.threads"),
        ("runtime: {threads: 0}", "runtime.threads cannot be '0'.* 1"),
        ("runtime: {threads: true}", "runtime.threads cannot be 'true'"),
        ("runtime: {threads: [1, 2]}", "line 1: this is not a setting"),
        ("runtime: {backend: gpu}", "'openvino'"),
        ("mapping: {spacing_m: nan}", "finite"),
        ("mapping:\n  spacing_m: 0,5", "mapping.spacing_m cannot be '0,5'"),
        ("runtime:\n\tthreads: 1", "robot.yaml cannot be read.*line 2"),
        ("runtime: &loop {threads: *loop}", "this is not a setting"),
        ("- runtime", "settings by section"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_the_reference_page_lists_every_setting():
    signs = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
    rows = ["| setting | default | range | meaning |", "| --- | --- | --- | --- |"]
    for key, field in settings():
        default = getattr(field.default, "value", field.default)
        limits = ", ".join(
            f"{sign} {getattr(limit, name)}"
            for name, sign in signs.items()
            for limit in field.metadata
            if hasattr(limit, name)
        )
        shown = "" if default in (None, "") else f"`{default}`"
        rows.append(f"| `{key}` | {shown} | {limits} | {field.description} |")
    table = "\n".join(rows) + "\n"
    if not PAGE.read_text(encoding="utf-8").endswith(table):
        pytest.fail(f"docs/configuration.md must end with:\n\n{table}", pytrace=False)
