"""A user's C kernel: the bundled example, the mistakes that people make in it, and the team that runs it."""

import os
import time
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from tests.cases import matmul, without_guards
from tests.harness import checks, target_of
from tests.layers import saved_ids
from wdsl import verify
from wdsl.backends import cpu
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.host import allowed_cores
from wdsl.base.resources import bundled
from wdsl.catalog import read_manifest
from wdsl.model import Backend, Job
from wdsl.planning.lower import lower

EXAMPLE = bundled("workloads", "own-kernel", "cpu.c").read_text()

# Phase 0 stamps scratch with the call's number. Phase 1 counts in C[0] the stamps that it finds stale, and
# notes the address of each call's A from C[1] on.
WITNESS = """
#include "matmul.h"
enum { STAMPS = 37 };
static int64_t calls;
int64_t wdsl_scratch_bytes(const wdsl_matmul *p) { return 8 * STAMPS; }
int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) { return phase < 2 ? STAMPS : phase == 2; }
void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  int64_t *stamps = p->scratch;
  int32_t *c = p->c.data;
  if (phase == 0) stamps[task] += thread < p->threads;
  for (int i = 0; phase == 1 && i < STAMPS; i++)
    __atomic_fetch_add(c, stamps[i] != calls + 1, __ATOMIC_RELAXED);
  if (phase == 2 && ++calls < p->m) c[calls] = (int32_t)(intptr_t)p->a.data;
}
"""

# Two tasks wait for each other, and note in C the CPUs that their threads may use.
NEIGHBOURS = """
#include "matmul.h"
int sched_getaffinity(int thread, unsigned long bytes, void *mask);
static int arrived;
int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) { return phase == 0 ? 2 : 0; }
void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) % 2) {}
  sched_getaffinity(0, 1024, (char *)p->c.data + 1024 * thread);
}
"""

# A task is one column of C. It knows relu alone, and its row says so.
LAYER = """
#include "matmul.h"
int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) {
  return phase ? 0 : p->ids ? p->n * p->used : p->batch * p->n;
}
static float *at(const wdsl_matrix *x, int64_t batch, int64_t row, int64_t column) {
  return (float *)x->data + batch * x->batch_stride + row * x->row_stride + column * x->column_stride;
}
void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  const int64_t batch = p->ids ? 0 : task / p->n, column = p->ids ? task : task % p->n;
  const int64_t a = p->ids ? p->ids[column] : batch / (p->batch / p->a_batch);
  const int64_t b_column = p->ids && p->b_columns == p->n ? column / p->used : column;
  for (int64_t row = 0; row < p->m; row++) {
    float sum = 0;
    for (int64_t k = 0; a >= 0 && k < p->k; k++)
      sum += *at(&p->a, a, row, k) * *at(&p->b, batch, k, b_column);
    if (p->bias && a >= 0) sum += p->bias[(p->ids ? a : 0) * p->m + row];
#ifdef ACTIVATION_RELU
    sum = sum < 0 ? 0 : sum;
#endif
    *at(&p->c, batch, row, column) = sum;
  }
}
"""
LAYER_KEYS = """
supports = ["experts", "bias", "activation", "a_batch"]
when = ["activation in ('none', 'relu')", "alpha == 1", "beta == 0"]
"""


def job_of(directory, source, keys="", **fields):
    (directory / "cpu.c").write_text(source)
    backend = Backend("cpu", kernel="cpu.toml", threads=fields.pop("threads", None), params={"tile": 16})
    row = bundled("workloads", "own-kernel", "cpu.toml").read_text()
    (directory / "cpu.toml").write_text(row.replace("[[kernel]]", f"[[kernel]]{keys}"))
    case, target = matmul(33, 17, 45, backend=backend, **fields), target_of("cpu")
    return Job(case, lower(case, target, read_manifest(directory / "cpu.toml")), target, str(directory))


def changed(old, new):
    assert old in EXAMPLE
    return EXAMPLE.replace(old, new)


@pytest.mark.parametrize("layout", ["nn", "tt"])
def test_the_example_is_right(tmp_path, layout):
    plan, exact, bounded = checks(job_of(tmp_path, EXAMPLE, layout=layout, pad=3, batch=2, alpha=2, beta=-1))
    assert (plan.kernel, exact.fault, bounded.fault) == ("column_strips", None, None)


@pytest.mark.parametrize(
    "fields",
    [
        {"experts": 5, "used": 2},
        {"experts": 5, "used": 3, "b_per": "slot", "bias": True, "activation": "relu", "pad": 3},
        {"batch": 4, "a_batch": 2, "bias": True},
    ],
)
def test_a_kernel_gets_the_fields_that_its_row_supports(tmp_path, fields):
    if "b_per" in fields:
        fields = fields | {"routing": saved_ids(tmp_path, 17, 3, 5)}
    _, exact, bounded = checks(job_of(tmp_path, LAYER, LAYER_KEYS, **fields))
    assert (exact.fault, bounded.fault) == (None, None)
    with pytest.raises(UnavailableError, match="does not support"):
        job_of(tmp_path, EXAMPLE, **fields)


def test_the_first_contract_keeps_its_offsets_and_leaves_new_names_free(tmp_path):
    members = {"m": 0, "a": 32, "c": 96, "alpha": 128, "block_m": 144, "threads": 168, "scratch": 176}
    source = EXAMPLE + "enum { ROUTED, HAS_BIAS, ACTIVATION_NONE };\n"
    for name, offset in members.items():
        source += f'_Static_assert(__builtin_offsetof(wdsl_matmul, {name}) == {offset}, "{name}");\n'
    _, exact, bounded = checks(job_of(tmp_path, source))
    assert (exact.fault, bounded.fault) == (None, None)


def test_an_off_by_one_at_the_edge_is_wrong(tmp_path):
    _, exact, _ = checks(job_of(tmp_path, changed("top < p->m;", "top < p->m - 1;")))
    assert "32" in exact.fault


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("float sums[TILE]", "float sums[TILES]", r"cpu\.c:15:\d+: error: .*TILES"),
        ("void wdsl_task(", "void my_task(", "does not define wdsl_task"),
        ("phase == 0 ? p->batch * p->n : 0", "p->n", "must give 0 for the phase after the last"),
        ("phase == 0 ?", "phase == 1 ?", "no tasks for phase 0"),
        ("const float b = ", "float nowhere(void); const float b = nowhere() * ", "nowhere"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        cpu.prepare(job_of(tmp_path, changed(old, new)))


def test_phases_keep_their_order_and_copies_rotate_with_far_more_threads_than_cores(tmp_path):
    job = job_of(tmp_path, WITNESS, threads=32)
    operands = verify.verifier(job).operands
    with closing(cpu.prepare(replace(job, plan=replace(job.plan, copies=3)))) as runnable:
        runnable.load(with_zero_output(operands))
        for calls in (1, 4, 300):
            runnable.run(calls)
        stale, *addresses = without_guards(runnable.read("c")).view(np.int32)[:13]
    assert stale == 0
    assert len(set(addresses)) == 3
    assert addresses == addresses[:3] * 4


@pytest.mark.skipif(len(allowed_cores()) < 2, reason="needs Linux and two cores")
def test_threads_have_different_cores_while_they_run(tmp_path):
    job, allowed = job_of(tmp_path, NEIGHBOURS, threads=2), os.sched_getaffinity(0)
    with closing(cpu.prepare(job)) as runnable:
        runnable.load(with_zero_output(verify.verifier(job).operands))
        runnable.run(1)
        masks = np.unpackbits(without_guards(runnable.read("c")).view(np.uint8)[:2048], bitorder="little")
    first, second = (set(np.flatnonzero(mask)) for mask in masks.reshape(2, -1))
    assert first and second and first.isdisjoint(second)
    assert first | second == allowed == os.sched_getaffinity(0)


def with_zero_output(operands):
    return operands | {"c": np.zeros_like(operands["c"])}


def test_threads_sleep_between_runs(tmp_path):
    job = job_of(tmp_path, EXAMPLE, threads=4)
    with closing(cpu.prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands)
        runnable.run(1)
        # Long enough for the threads of numpy's BLAS to stop spinning.
        time.sleep(0.3)
        before = time.process_time()
        time.sleep(0.3)
        assert time.process_time() - before < 0.05
