"""The fields of a routed product: how tokens are dealt, what is counted, and what is refused."""

import csv
import hashlib

import msgspec
import numpy as np
import pytest

import wdsl
from tests.cases import matmul
from tests.harness import job_for
from wdsl.model import Backend, Matmul
from wdsl.model.routing import Balanced, Counts, Random, Skewed
from wdsl.planning import routes
from wdsl.report.text.csv import tidy_csv
from wdsl.report.text.results import tables


def ids(routing, n=512, experts=128, used=8, seed=1):
    return routes.ids_of(matmul(1, n, 1, experts=experts, used=used, routing=routing, seed=seed), None)


def load(directory, fields):
    (directory / "bench.wl").write_text(
        f"wdsl 1\nmatmul x {{\n  {fields.replace('; ', chr(10) + '  ')}\n}}\n"
    )
    return wdsl.load(directory / "bench.wl")


@pytest.mark.parametrize(
    "routing", [Random(), Balanced(), Skewed(2.0), Skewed(1e9), Counts((512, 0, 448, *[448] * 7, *[0] * 118))]
)
def test_a_tokens_experts_all_differ(routing):
    drawn = ids(routing)
    assert drawn.shape == (512, 8) and 0 <= drawn.min() <= drawn.max() < 128
    assert (np.diff(np.sort(drawn), axis=1) > 0).all()


def test_each_routing_has_the_loads_that_it_promises():
    assert set(routes.loads_of(ids(Balanced()), 128)) == {32}
    assert routes.loads_of(ids(Counts((5, 0, 19, 8)), n=32, experts=4, used=1), 4) == (5, 0, 19, 8)
    even = np.array(routes.loads_of(ids(Random(), n=50_000), 128))
    assert abs(even / even.mean() - 1).max() < 0.08


def test_a_skew_of_2_gives_the_busiest_two_fifths_about_93_percent():
    loads = np.sort([routes.loads_of(ids(Skewed(2.0), seed=seed), 128) for seed in range(20)])
    assert loads[:, -51:].sum() / loads.sum() == pytest.approx(0.93, abs=0.015)


def test_the_ids_follow_from_the_seed_for_good():
    """Records rely on this."""
    drawn = [ids(Random()), ids(Skewed(2.0)), ids(Counts((5, 0, 19, 8)), n=32, experts=4, used=1)]
    assert hashlib.sha256(b"".join(each.tobytes() for each in drawn)).hexdigest()[:16] == "0498c1fee3e86d9d"
    assert not np.array_equal(drawn[0], ids(Random(), seed=2))


def test_a_shuffled_routing_is_the_same_work():
    drawn = np.where(ids(Skewed(2.0), n=16) % 5 == 0, -1, ids(Skewed(2.0), n=16))
    moved = routes.shuffled(drawn, 3, "test", np.arange(128))
    assert sorted(routes.loads_of(moved, 128)) == sorted(routes.loads_of(drawn, 128))
    assert set(moved.flat) != set(drawn.flat)
    assert set(routes.shuffled(drawn, 3, "test", np.unique(drawn[drawn >= 0])).flat) == set(drawn.flat)


def test_only_slots_in_use_and_experts_touched_count(tmp_path):
    np.save(tmp_path / "ids.npy", np.array([[0, 5], [5, -1], [-1, -1]]))
    fields = 'm = 16; k = 32; experts = 8; routing = file("ids.npy"); backend = numpy; rounds = 1; reps = 1'
    record = wdsl.run(load(tmp_path, fields))
    [result] = record.results
    assert (result.status, result.case.n, result.case.used) == ("ok", 3, 2)
    assert result.rate * result.seconds == pytest.approx(2 * 16 * 32 * 3)
    assert result.bandwidth * result.seconds == pytest.approx(4 * (2 * 16 * 32 + 32 * 3 + 16 * 6 + 6))
    [row] = csv.DictReader(tidy_csv([record], ["one"]).splitlines())
    assert (row["experts_touched"], row["busiest_expert_slots"], row["routing"]) == (
        "2",
        "2",
        'file("ids.npy")',
    )
    assert "touched" in repr(tables(record.results)) and list(record.source.data) == ["ids.npy"]


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ([[0, 1], [2, 4]], "token 1, slot 1 has the id 4, which is out of range"),
        ([[0, -2]], "token 0, slot 1 has the id -2"),
        ([[0, 2**32 + 1]], "slot 1 has the id 4294967297"),
        ([[0, 1, 2], [-1, -1, 0], [3, 1, 3]], "token 2 goes to expert 3 twice, in slots 0 and 2"),
        ([[-1]], "every slot is unused"),
        ([[0.0, 1.0]], "the ids of experts are integers"),
        ([0, 1], r"are \[n, used\]"),
    ],
)
def test_bad_ids_are_an_error_with_their_place(tmp_path, saved, words):
    np.save(tmp_path / "ids.npy", np.array(saved))
    with pytest.raises(wdsl.InputError, match=rf"(?s)bench.wl:6:13: error: ids.npy.*{words}"):
        load(tmp_path, 'm = 4; k = 4; experts = 4; routing = file("ids.npy")')


@pytest.mark.parametrize("dtype", ["i1", ">i2", "u4", "i8"])
def test_ids_of_any_integer_type_and_order_are_read(tmp_path, dtype):
    np.save(tmp_path / "ids.npy", np.asfortranarray([[0, 3], [2, 1], [3, 2]], dtype))
    workload = load(tmp_path, 'm = 4; k = 4; experts = 4; routing = file("ids.npy")')
    assert routes.ids_of(workload.entries[0].case, workload.locate).tolist() == [[0, 3], [2, 1], [3, 2]]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("experts = 4", "needs `used`"),
        ("experts = 4000000000; used = 2", "at most 1,048,576"),
        ("used = 2", "needs `experts`"),
        ("used = 5; experts = 4", "more than experts = 4"),
        ("batch = 2; experts = 4; used = 1", "`batch` is 1"),
        ("layout = tt; experts = 4; used = 1", "tn or nn"),
        ("b_per = slot", "needs `experts`"),
        ("routing = balanced", "needs `experts`"),
        ("routing = skewed(-1); experts = 4; used = 1", "at least 0"),
        ("routing = counts(4, 4); experts = 3; used = 1", "lists 2 experts"),
        ("routing = counts(4, 3); experts = 2; used = 1", "adds up to 7"),
        ("routing = counts(9, 7); experts = 2; used = 2", "cannot get 9 slots"),
        ("routing = counts; experts = 2; used = 2", r"counts\(slots, ...\)"),
        ("a_batch = 2; batch = 3", "does not divide"),
        ("bias = true; a = i8", "not for a = i8"),
        ("lda = 80; a = q8_0", "multiple of 32"),
    ],
)
def test_fields_that_do_not_go_together_are_an_error_at_the_first(tmp_path, fields, words):
    with pytest.raises(wdsl.InputError, match=rf"(?s)bench.wl:4:.*{words}"):
        load(tmp_path, f"shape = 8x8x64; {fields}")


def test_real_experts_and_a_b_for_each_slot_come_from_files(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(5, 6, 32)).astype("f4"), rng.normal(size=(2, 32, 7)).astype("f4")
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    fields = (
        'a_data = file("a.npy"); b_data = file("b.npy"); used = 2; b_per = slot; backend = numpy; reps = 1'
    )
    [result] = wdsl.run(load(tmp_path, fields), dump=tmp_path / "dumps").results
    assert (result.status, result.case.experts, result.case.batch) == ("ok", 5, 1)
    with np.load(next((tmp_path / "dumps").iterdir())) as dump:
        assert np.array_equal(dump["a"], a) and np.array_equal(dump["b"], b)


def test_a_record_without_a_batch_has_an_a_for_each_product():
    saved = msgspec.to_builtins(matmul(2, 2, 2, batch=3))
    del saved["a_batch"]
    assert msgspec.convert(saved, Matmul).a_batch == 3


@pytest.mark.parametrize(
    ("fields", "need"),
    [
        ({"experts": 2, "used": 1, "b_per": "slot"}, "experts"),
        ({"bias": True}, "bias"),
        ({"activation": "relu"}, "activation"),
        ({"batch": 2, "a_batch": 1}, "a_batch"),
        ({"a": "q8_0", "ldb": 40}, "ldb"),
    ],
)
def test_a_users_kernel_gets_only_what_its_row_supports(tmp_path, fields, need):
    row = '[[kernel]]\nname = "mine"\nsource = "mine.c"\ntypes = [{ mul = "f32", acc = "f32" }]\n'
    case = matmul(4, 4, 32, backend=Backend("cpu", kernel="mine.toml"), **fields)
    (tmp_path / "mine.toml").write_text(row)
    with pytest.raises(wdsl.base.errors.UnavailableError, match=f"does not support `{need}`"):
        job_for(case, directory=tmp_path)
    (tmp_path / "mine.toml").write_text(f'{row}supports = ["{need}"]')
    assert job_for(case, directory=tmp_path).plan.kernel == "mine"
