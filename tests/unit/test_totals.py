"""From a file's `calls`, `where` and `--only` to the totals that a report shows."""

import pytest
from msgspec.structs import replace

from tests.records import record
from wdsl import compare, loads
from wdsl.hardware.host_target import host_target
from wdsl.model import Measurement
from wdsl.planning.rows import plan_workloads
from wdsl.report.compare.sides import compare_sides
from wdsl.report.text.totals import totals_table
from wdsl.runner.results import results

LAYERS = """
backend = numpy
matmul model {
  a = [q8_0, q4_K]; m = 8; n = 1
  case wide   { k = 256; calls = 30 }
  case narrow { k = 96;  calls = 180; %s }
}
"""
DROPPED = "where a != q4_K"


def measured(text, **options):
    """Every call takes a millisecond."""
    rows = plan_workloads([loads(text, **options)], lambda backend, _: [host_target(backend.name)])
    rounds = {index: [Measurement(status="ok", samples=(1e-3,))] for index in range(len(rows))}
    return results(rows, rounds, hostnames=False)


def totals(text, **options):
    tables = totals_table(measured(text, **options))
    return [" ".join(filter(None, row[1:])) for table in tables for row in table.rows]


def test_a_total_that_where_thinned_is_partial_and_has_no_speedup():
    assert totals(LAYERS % DROPPED, overrides=["baseline=numpy(threads = 1)"]) == [
        "a = q8_0 numpy(threads = 1) 210 210 ms base",
        "a = q8_0 numpy 210 210 ms 1.00x",
        "a = q4_K numpy(threads = 1) 30 30.0 ms base partial: 30 of 210 calls",
        "a = q4_K numpy 30 30.0 ms partial: 30 of 210 calls",
    ]
    run = record(*measured(LAYERS % DROPPED))
    assert [total.partial for total in compare(run, run).totals] == [False, True]


@pytest.mark.parametrize(
    "options", [{"overrides": ["a=q4_K"]}, {"overrides": ["a=q8_0"], "only": ["model/wide"]}]
)
def test_a_total_is_partial_even_with_no_whole_one_beside_it(options):
    assert totals(LAYERS % DROPPED, **options) == ["numpy 30 30.0 ms partial: 30 of 210 calls"]


def test_a_layer_that_fixes_an_axis_counts_at_each_of_its_values():
    assert totals(LAYERS % "a = f16") == ["a = q8_0 numpy 210 210 ms", "a = q4_K numpy 210 210 ms"]


def test_backends_that_a_case_lists_each_have_a_whole_total():
    text = "matmul x { case { shape = 8x8x8; calls = 3; backend = [numpy, numpy(threads = 1)] } }"
    assert totals(text) == ["numpy 3 3.00 ms", "numpy(threads = 1) 3 3.00 ms"]


def test_only_a_block_that_states_calls_has_a_total():
    text = "backend = numpy; matmul x { case p { shape = 8x8x8; %s }; case q { shape = 9x9x9 } }"
    assert totals(text % "") == []
    assert totals(text % "calls = 1") == ["numpy 2 2.00 ms"]


def test_a_layer_that_failed_takes_the_speedup_from_its_total():
    *others, last = measured(LAYERS % "", overrides=["a=q8_0", "baseline=numpy(threads = 1)"])
    (table,) = totals_table([*others, replace(last, status="failed", seconds=None, speedup=None)])
    assert table.rows[1][-3:] == ("", "1 of 2 cases", "partial: 30 of 210 calls")


def test_the_total_of_an_ab_run_follows_its_rows_where_turns_and_times_disagree():
    old, wide, old_narrow, narrow = measured(LAYERS % "", overrides=["a=q8_0", "baseline=numpy(threads = 1)"])
    run = record(old, replace(wide, speedup=8.0), old_narrow, narrow)
    (total,) = compare_sides(run, 0.05).totals
    assert total.old_seconds == total.new_seconds
    assert total.speedup == pytest.approx((30 * 8 + 180) / 210)
