"""The HTML pages in a real browser, at a desktop's width and at a phone's."""

import json
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import missing
from tests.records import record, result, untimed
from wdsl import compare
from wdsl.model import Backend, Check
from wdsl.report import render
from wdsl.report.compare.text import render_comparison
from wdsl.report.history import series
from wdsl.report.history.text import render_history

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True},
}
LONG = Backend("cpu", path="avx2", params={"a_long_parameter": 1, "another_long_parameter": 1})


def sweep(cases, losses=(), slower=1):
    rows = []
    for place in range(cases):
        case = matmul(256, place % 15 + 1, 256, "q8_0", backend=LONG, baseline=Backend("numpy"))
        name, speedup = f"layer{place // 15}", 0.5 if place in losses else 2 + place / 100
        seconds = slower * 2e-4 * (place + 1)
        base = result(name, replace(case, backend=case.baseline), [seconds * speedup] * 3, is_baseline=True)
        figures = {
            "speedup": speedup,
            "speedup_interval": (0.9 * speedup, 1.1 * speedup),
            "quantization_loss": 0.01,
        }
        rows += [base, result(name, case, [seconds] * 3, baseline_index=len(rows), **figures)]
    return rows


SIXTY = sweep(30, losses=(17, 21, 22, 26, 29))
SIXTY[3] = replace(SIXTY[3], bounded=Check("weak"))
SIXTY[9] = untimed("wrong", "a fault", SIXTY[9].name, SIXTY[9].case)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("chromium", "it is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    pages, errors = [], []

    def open_page(html, screen="desktop"):
        (file := tmp_path / "page.html").write_text(html, "utf-8")
        pages.append(page := browser.new_page(**SCREENS[screen]))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(file.as_uri())
        assert page.locator("html").evaluate("e => e.scrollWidth") == SCREENS[screen]["viewport"]["width"]
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


def column(page, number):
    return page.locator(f".cases tbody tr:visible td:nth-child({number})").all_text_contents()


@pytest.mark.parametrize("screen", SCREENS)
def test_the_first_screen_has_the_answer_and_a_name_shows_beside_its_speedup(show, screen):
    page, view = show(render([record(*SIXTY)], "html"), screen), SCREENS[screen]["viewport"]
    answer = page.locator(".answer")
    assert answer.bounding_box()["y"] + answer.bounding_box()["height"] <= view["height"]
    for words in (
        "as fast as numpy",
        "leads in 24 of 29",
        "58 verified in full, 1 verified only weakly, 1 wrong",
    ):
        assert words in answer.inner_text()
    assert answer.inner_text().count(": 0.50x") == 5
    speedup = page.locator(".cases tbody tr:nth-child(2) td:nth-child(2)")
    assert speedup.inner_text() == "2.00x"
    assert speedup.bounding_box()["x"] + speedup.bounding_box()["width"] <= view["width"]
    assert {"ok weak", "loss", "speedup"} <= set(page.locator("dt").all_text_contents())


def test_rows_sort_by_their_quantities_and_filter(show):
    page = show(render([record(*SIXTY)], "html"))
    page.get_by_role("button", name="time", exact=True).click()
    assert column(page, 3)[:2] + column(page, 3)[-2:] == ["200 us", "400 us", "13.2 ms", ""]
    page.get_by_role("button", name="time").click()
    assert column(page, 3)[0] == "13.2 ms"
    page.get_by_label("Rows to show").select_option("losses")
    assert column(page, 2) == ["0.50x"] * 5
    page.get_by_label("Filter by words").fill("N=15 layer1")
    assert len(column(page, 1)) == 1


def test_a_long_table_unfolds_and_prints_whole_with_every_chart(show):
    page = show(render([record(*sweep(150))], "html"))
    assert len(column(page, 1)) == 100
    page.emulate_media(media="print")
    assert len(column(page, 1)) == 300
    blank = "document.querySelectorAll('.chart:not(:has(svg))').length"
    page.evaluate(f"addEventListener('afterprint', () => window.blank = {blank})")
    page.pdf()
    assert page.evaluate("window.blank") == 0
    page.set_viewport_size({"width": 980, "height": 700})
    assert page.locator(".cases").evaluate("e => e.scrollWidth <= e.clientWidth")
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Show the other 200 rows").click()
    assert len(column(page, 1)) == 300


def test_a_chart_has_a_whole_legend_breaks_at_a_wrong_case_and_answers_a_tap(show):
    figure = show(render([record(*SIXTY)], "html"), "phone").locator("figure").first
    figure.scroll_into_view_if_needed()
    assert figure.locator("figcaption").inner_text() == "layer0 (m = 256, k = 256, a = q8_0)"
    assert figure.locator(".legend li").all_inner_texts() == ["numpy", str(LONG).replace(" = ", "=")]
    assert not figure.locator(".role-legend").count()
    lines = figure.locator(".mark-line path")
    lines.first.wait_for()
    assert sorted(line.get_attribute("d").count("M") for line in lines.all()) == [1, 2]
    figure.locator(".mark-symbol path").nth(14).tap(force=True)
    assert "FLOPS" in figure.locator("output").inner_text()


@pytest.mark.parametrize("screen", SCREENS)
def test_comparisons_and_histories_have_pages(show, screen):
    def unpaired(slower):
        return record(
            *(replace(each, baseline_index=None, speedup=None) for each in sweep(4, slower=slower)[1::2])
        )

    old, new = unpaired(1), unpaired(2)
    history = series.history(series.run_of(each, f"run{at}") for at, each in enumerate([old] * 5 + [new] * 5))
    for html, words in (
        (render_comparison(compare(old, new), "html"), "4 slower"),
        (render([old, new], "html", ["a/run.json", "b/run.json"]), "4 slower"),
        (render_history(history, "html"), "slower (0.50x) at run5"),
    ):
        page = show(html, screen)
        assert words in page.locator(".answer").first.inner_text()
        page.locator(".chart svg").first.wait_for()


def test_two_records_of_one_name_are_told_apart(wdsl):
    wdsl("run", wdsl.workload("matmul x { shape = 2x2x2; backend = numpy }"), "-o", "run.json")
    (wdsl.directory / "later").mkdir()
    shutil.copy(wdsl.directory / "run.json", wdsl.directory / "later")
    assert (
        "<h1>From run.json to later/run.json"
        in wdsl("report", "run.json", "later/run.json", "--format", "html").stdout
    )


def test_the_printed_commands_run_in_a_shell(wdsl, show):
    wdsl.write("my kernel.py", "def product(a, b):\n    return lambda: a @ b\n")
    file = wdsl.workload("matmul x { shape = 2x2x2 }", "it's $HOME.wl")
    chosen = ("--set", "n=[1, 2]", "--only", "*", "--backend", 'python(call = "my kernel.py:product")')
    wdsl("run", file, *chosen, "--allow-code", "-o", "a (1).json")
    commands = (
        show(wdsl("report", "a (1).json", "--format", "html").stdout).locator(".command").all_inner_texts()
    )
    assert len(commands) == 2
    for command in commands:
        script = f'wdsl() {{ "$0" -m wdsl "$@"; }}; {command} --format json'
        options = {"cwd": wdsl.directory, "env": wdsl.environment, "capture_output": True, "check": False}
        done = subprocess.run(["sh", "-c", script, sys.executable], **options)
        assert [each["case"]["n"] for each in json.loads(done.stdout)["results"]] == [1, 2], done.stderr
