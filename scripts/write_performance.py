"""Rewrite the tables of docs/performance.md from the records in records/.

A table stands between a comment that asks for it and `<!-- end -->`:

    <!-- machines -->                 each record's date, hardware and peers
    <!-- summary cpu llama dense -->  a row for each of these names in records/cpu.json, or for each block
    <!-- cases cuda decode -->        every case of these names, with a column for each shape

Several records count as one if their names are joined by `+`.
"""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import wdsl
from wdsl.model import Matmul, Result
from wdsl.model.routing import Random
from wdsl.report.text.columns import data_text

ROOT = Path(__file__).resolve().parent.parent
PATH, RECORDS = ROOT / "docs" / "performance.md", ROOT / "records"
_PEERS = ("ggml", "humming", "torch", "cublas", "clblast", "iree-base-compiler", "blas")
_TABLE = re.compile(r"(<!-- (machines|summary|cases)([^>]*) -->\n).*?(<!-- end -->)", re.DOTALL)


def page_text() -> str:
    def rewritten(found: re.Match[str]) -> str:
        table = {"machines": _machines, "summary": _summary, "cases": _cases}[found[2]](*found[3].split())
        return f"{found[1]}\n{table}\n\n{found[4]}"

    return _TABLE.sub(rewritten, PATH.read_text(encoding="utf-8"))


def _machines() -> str:
    stems: dict[tuple[str, str], list[str]] = defaultdict(list)
    versions: dict[tuple[str, str], set[str]] = defaultdict(set)
    for path in sorted(RECORDS.glob("*.json")):
        environment = wdsl.read_record(path).environment
        gpus = [device.name for device in environment.devices if device.type == "gpu"]
        cpu = "{cores} cores of an {name} ({model})".format_map(environment.cpu)
        where = (min(gpus, key=len) if gpus else cpu, environment.started[:10])
        stems[where].append(f"[{path.stem}](../records/{path.name})")
        for device in environment.devices:
            versions[where] |= {
                _named_version(*pair) for pair in device.versions.items() if pair[0] in _PEERS
            }
    rows = [(*where, ", ".join(stems[where]), ", ".join(sorted(versions[where]))) for where in sorted(stems)]
    return _markdown(("hardware", "date", "records", "libraries"), rows)


def _named_version(library: str, version: str) -> str:
    """Some versions start with a name of their own, and some end with a commit in brackets."""
    return f"{library} {version.partition(' (')[0]}" if version[0].isdigit() else version


def _summary(stem: str, *names: str) -> str:
    every, rows = _results(stem), []
    for name in names or dict.fromkeys(result.block for result in every):
        results = _named(every, [name])
        speedups = _beside_the_fastest_peer(results)
        figures = [f"{pick(speedups):.2f}" for pick in (min, statistics.geometric_mean, max)]
        judged = [result for result in results if any(outcome.binds for outcome in result.expects)]
        missed = sum(map(_misses, judged))
        met = _bold_if(missed > 0, f"{len(judged) - missed} of {len(judged)}") if judged else ""
        rows.append((f"`{name}`", str(len(speedups)), *figures, met))
    return _markdown(
        ("name", "problems", "least", "geometric mean", "most", "cases within their limits"), rows
    )


def _cases(stem: str, *names: str) -> str:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for result in _named(_results(stem), names):
        case = result.case
        assert isinstance(case, Matmul)
        row = case.a if case.routing == Random() else f"{case.a}, {data_text(case.routing)}"
        cells[row][f"{case.m}x{case.n}x{case.k}"] = _bold_if(_misses(result), _time_and_ratio(result))
    shapes = list(dict.fromkeys(shape for row in cells.values() for shape in row))
    return _markdown(
        ("a", *shapes), [(a, *(row.get(shape, "") for shape in shapes)) for a, row in cells.items()]
    )


def _beside_the_fastest_peer(results: Iterable[Result]) -> list[float]:
    """A problem that was timed beside several peers counts once, with its lowest speedup."""
    speedups: dict[str, list[float]] = defaultdict(list)
    for result in results:
        if result.speedup:
            speedups[f"{result.case.backend} {result.case.problem()}"].append(result.speedup)
    return list(map(min, speedups.values()))


def _results(stems: str) -> list[Result]:
    return [each for stem in stems.split("+") for each in wdsl.read_record(RECORDS / f"{stem}.json").results]


def _named(results: Iterable[Result], names: Sequence[str]) -> list[Result]:
    """A name stands for the cases nested in it too."""
    prefixes = tuple(f"{name}/" for name in names)
    return [each for each in results if f"{each.name}/".startswith(prefixes) and not each.is_baseline]


def _time_and_ratio(result: Result) -> str:
    if not (result.seconds and result.speedup):
        return result.status
    microseconds = result.seconds * 1e6
    return f"{microseconds:.{0 if microseconds >= 100 else 1}f}; {result.speedup:.2f}"


def _misses(result: Result) -> bool:
    return result.status != "ok" or any(outcome.is_missed for outcome in result.expects)


def _bold_if(is_bold: bool, text: str) -> str:
    return f"**{text}**" if is_bold else text


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


if __name__ == "__main__":
    PATH.write_text(page_text(), encoding="utf-8")
