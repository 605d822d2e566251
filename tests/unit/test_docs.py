"""The docs stay true: generated parts are current, snippets compile or run, and links lead somewhere."""

import json
import re
import runpy
import shutil
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

import wdsl
from scripts import write_performance, write_schema, write_support_table
from tests.cases import matmul
from tests.harness import checks, job_for
from wdsl import backends
from wdsl.language.syntax.format import format_text
from wdsl.model import Backend

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("kernels/**/*.md")])
WORKLOADS = sorted(ROOT.glob("workloads/**/*.wl"))


def name(path):
    return path.relative_to(ROOT).as_posix()


def snippets(language, pages=PAGES):
    return [
        pytest.param(dedent(text), id=f"{name(page)}-{number}")
        for page in pages
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
    ]


def miniature(case):
    case = replace(case, rounds=1, reps=1, inner=1, warmup=1, ranks=1, group=1, cache="warm")
    if case.kind == "matmul":
        return replace(case, m=32, n=min(case.n, 16), k=256, batch=1, lda=256, ldb=256, ldc=32)
    return replace(case, lanes=256, steps=8) if case.kind == "dot4" else case


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """A directory with the kernels and the model that snippets name."""
    directory = shutil.copytree(ROOT / "workloads" / "own-kernel", tmp_path_factory.mktemp("docs") / "files")
    weights = np.random.default_rng(1).standard_normal((32, 256), np.float32)
    entry = {"dtype": "F32", "shape": weights.shape, "data_offsets": [0, weights.nbytes]}
    header = json.dumps({"model.layers.0.mlp.down_proj.weight": entry}).encode()
    content = len(header).to_bytes(8, "little") + header + weights.tobytes()
    (directory / "model.safetensors").write_bytes(content)
    return directory


def test_the_table_of_backends_is_that_of_the_manifests():
    assert write_support_table.PATH.read_text("utf-8") == write_support_table.page_text()


def test_the_performance_tables_are_those_of_the_records():
    assert write_performance.PATH.read_text("utf-8") == write_performance.page_text()


def test_the_schema_is_that_of_the_record():
    assert write_schema.PATH.read_text("utf-8") == write_schema.schema_text()


@pytest.mark.parametrize("text", snippets("wl"))
def test_wl_snippets_compile_and_their_first_cases_run_in_miniature(text, named_files):
    workload = wdsl.loads(text, directory=named_files)
    entries = tuple(replace(entry, case=miniature(entry.case)) for entry in workload.entries[:2])
    record = wdsl.run(replace(workload, entries=entries), allow_code=True)
    assert [result.reason for result in record.results if result.status in ("wrong", "failed")] == []
    assert len(record.results) >= len(entries)


@pytest.mark.parametrize("text", snippets("python", [ROOT / "docs" / "commands.md"]))
def test_the_python_example_runs(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(text)
    runpy.run_path("example.py")
    assert "q8_0 ok" in capsys.readouterr().out


@pytest.mark.parametrize("text", snippets("python", [ROOT / "docs" / "formats.md"]))
def test_the_codec_example_runs(text):
    names = {}
    exec(text, names)
    np.testing.assert_allclose(names["values"], 1, rtol=0.01)


@pytest.mark.parametrize("text", snippets("python", [ROOT / "docs" / "contributing.md"]))
def test_the_example_backend_is_right(text, monkeypatch):
    names, job = {}, job_for(matmul(33, 5, 70, backend=Backend("numpy"), layout="nt", batch=2, pad=3))
    exec(text, names)
    monkeypatch.setattr(backends, "module", lambda name: SimpleNamespace(**names))
    _, exact, bounded = checks(job)
    assert (exact.fault, bounded.fault) == (None, None)
    assert [target.backend for target in names["probe"](job.case.backend)] == ["einsum"]


@pytest.mark.parametrize("path", WORKLOADS, ids=name)
def test_bundled_workloads_compile_and_are_canonical(path):
    workload, text = wdsl.load(path), path.read_text("utf-8")
    assert workload.entries
    assert not workload.warnings
    assert format_text(text, path.name) == text


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_and_examples_exist(page):
    text = page.read_text("utf-8")
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    for example in re.findall(r"example:([a-z][\w/.-]*\w)", text):
        assert (ROOT / "workloads" / f"{example}.wl").exists(), example
