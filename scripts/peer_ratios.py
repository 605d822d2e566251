"""Summarize records of workloads/peers/ as Markdown: for each name, the speedups and the shares of a ceiling.

python scripts/peer_ratios.py RECORD...
"""

import statistics
import sys
from collections import defaultdict

import wdsl
from wdsl.model import Result
from wdsl.report.text.grid import render_grid


def summary(name: str, results: list[Result]) -> tuple[object, ...]:
    speedups = [result.speedup for result in results if result.speedup]
    shares = [result.ceiling_share for result in results if result.ceiling_share]
    outcomes = [outcome.met for result in results for outcome in result.expects if outcome.binds]
    return (
        name,
        f"{sum(result.status == 'ok' for result in results)} of {len(results)}",
        *(f"{pick(speedups):.2f}" if speedups else None for pick in (min, statistics.geometric_mean, max)),
        f"{min(shares):.0%} to {max(shares):.0%}" if shares else None,
        f"{sum(outcomes)} of {len(outcomes)}" if outcomes else None,
    )


def shares_kept(ragged: list[Result], aligned: list[Result]) -> list[tuple[object, ...]]:
    """Each ragged case's speedup over that of the aligned case of the same type."""
    speedups = {result.case.problem()["a"]: result.speedup for result in aligned}
    rows: list[tuple[object, ...]] = []
    for result in ragged:
        case = result.case.problem()
        if result.speedup and (whole := speedups.get(case["a"])):
            shape = "x".join(str(case[size]) for size in "mnk")
            rows.append((shape, case["a"], f"{result.speedup:.2f}", f"{result.speedup / whole:.0%}"))
    return rows


def main() -> None:
    by_name: dict[str, list[Result]] = defaultdict(list)
    for path in sys.argv[1:]:
        for result in wdsl.read_record(path).results:
            if not result.is_baseline:
                for name in dict.fromkeys((result.block, result.name)):
                    by_name[name].append(result)
    header = ("cases", "ok", "least speedup", "geometric mean", "most", "of the ceiling", "expects met")
    print(render_grid(header, [summary(name, results) for name, results in by_name.items()], "md"))
    if kept := shares_kept(by_name["dense/ragged"], by_name["dense/cublas"]):
        print("\n" + render_grid(("ragged", "a", "speedup", "of the aligned case's"), kept, "md"))


if __name__ == "__main__":
    main()
