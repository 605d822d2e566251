import base64
import hashlib
import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
import vl_convert

from tests.cases import matmul
from tests.records import over_groups, record, result, untimed
from wdsl.model import Backend, Dot4, Mmt4d
from wdsl.model.record import Provenance
from wdsl.model.record_file import write_record
from wdsl.model.workload import Source
from wdsl.report import render
from wdsl.report.html.sweeps import sweeps

HOSTILE = "<script>alert(1)<!--\"'><img src=x onerror=alert(1)>"
RECORD = record(
    *(result("sweep", matmul(64, n, 64, backend=name)) for n in (1, 8, 64) for name in ("cpu", "numpy")),
    result(HOSTILE, matmul(8, 8, 8, backend=Backend("vulkan", device=HOSTILE)), plan={"device": HOSTILE}),
    result("chains", Dot4(variant="alu")),
    result("tiles", Mmt4d(tile=(8, 8, 1))),
    over_groups([1e12, 1.01e12, 5e11]),
    untimed("failed", "</script>" + HOSTILE),
    source=Provenance((Source("a.wl", {"a.wl": "</pre></script>" + HOSTILE}),)),
    ceilings={"Test CPU": {"bandwidth": 3e10, "f32": 4e11}},
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.data, self.code = [], "", [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem != "script":
            self.text += data
        elif self.tags[-1][1].get("type") == "application/json":
            self.data.append(json.loads(data))
        else:
            self.code.append(data)


@pytest.fixture(scope="module")
def page():
    return Page(render([RECORD], "html"))


def test_names_stay_text_and_nothing_is_fetched(page):
    assert "</pre></script>" + HOSTILE in page.text
    assert not [tag for tag, attributes in page.tags if {"src", "href", "onerror"} & attributes.keys()]
    (code,) = page.code
    (policy,) = (attributes["content"] for _, attributes in page.tags if "http-equiv" in attributes)
    assert base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() in policy


def test_every_chart_draws(page):
    *specs, config = page.data
    drawn = " ".join(vl_convert.vegalite_to_svg(spec | {"width": 500, "config": config}) for spec in specs)
    for words in (
        "GFLOPS",
        "Gsteps/s",
        "% from the median",
        "operations a byte",
        "numpy",
    ):
        assert words in drawn
    assert "NaN" not in drawn
    assert "<script" not in drawn


def test_sizes_that_move_together_are_one_axis():
    results = [
        result(case=matmul(size, size, size, a, backend=backend))
        for a in ("f32", "f64")
        for size in (64, 128, 256)
        for backend in ("cpu", "numpy")
    ]
    found = sweeps(results)
    assert [(sweep.title, sweep.axis) for sweep in found] == [
        ("block f32", "m = n = k"),
        ("block f64", "m = n = k"),
    ]
    assert [point[:2] for point in found[0].points[:3]] == [(64, "cpu"), (64, "numpy"), (128, "cpu")]


def test_threads_are_an_axis_and_not_a_line_each():
    (sweep,) = sweeps([result(case=matmul(8, 8, 8, backend=Backend("cpu", threads=n))) for n in (1, 2, 4)])
    assert (sweep.axis, [point[:2] for point in sweep.points]) == (
        "threads",
        [(1, "cpu"), (2, "cpu"), (4, "cpu")],
    )


def test_the_readme_chart_is_a_small_svg(tmp_path):
    write_record(RECORD, tmp_path / "record.json")
    script = Path(__file__).parents[2] / "scripts" / "readme_chart.py"
    svg = subprocess.run(
        [sys.executable, script, tmp_path / "record.json"], capture_output=True, check=True
    ).stdout
    assert svg.startswith(b"<svg")
    assert b"numpy" in svg
    assert len(svg) < 30_000


def test_unrelated_shapes_make_no_line():
    shapes = [(4096, 1, 4096), (512, 8, 14336), (1024, 64, 256)]
    assert sweeps([result(case=matmul(*shape)) for shape in shapes]) == []
