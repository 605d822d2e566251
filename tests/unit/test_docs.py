"""The docs stay true: generated parts are current, snippets compile or run, and links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

import wdsl
from scripts import write_schema, write_support_table
from wdsl.syntax.format import format_text

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("kernels/**/*.md")])
WORKLOADS = sorted(ROOT.glob("workloads/**/*.wl"))


def name(path):
    return path.relative_to(ROOT).as_posix()


def snippets(language, pages=PAGES):
    return [
        pytest.param(text, id=f"{name(page)}-{number}")
        for page in pages
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
    ]


def test_the_table_of_backends_is_that_of_the_manifests():
    assert write_support_table.PATH.read_text("utf-8") == write_support_table.page_text()


def test_the_schema_is_that_of_the_record():
    assert write_schema.PATH.read_text("utf-8") == write_schema.schema_text()


@pytest.mark.parametrize("text", snippets("wl"))
def test_wl_snippets_compile(text):
    assert wdsl.loads(text).source.files


@pytest.mark.parametrize("text", snippets("python", [ROOT / "docs" / "commands.md"]))
def test_the_python_example_runs(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text(text)
    runpy.run_path("example.py")
    assert "q8_0 ok" in capsys.readouterr().out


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
