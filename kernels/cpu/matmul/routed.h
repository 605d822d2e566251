// The tasks of a product with experts. In phase 0 one sorts the slots, while the others pack each column of B
// as a panel of its own, over all of k.
//
// The number of tasks is fixed before the ids are known. So the row panels of all bundles are laid end to
// end, each as long as its cost, and a task of phase 1 takes those that start in its equal share of that.
#pragma once

#include "sort.h"

// Enough that all threads end together, though costs are only estimates.
#define TASKS_A_THREAD 48
// A bundle of up to so many direct tiles does not repay packing A.
#define MOST_DIRECT_TILES 2

typedef struct {
  Cut rows, packing;
  int64_t widest, tasks;
  int64_t counts_offset, slots_offset, bundles_offset, threads_offset, thread_bytes;
} Layout;

APART Layout layout_of(const wdsl_matmul *p) {
  Layout l = {.widest = round_up(least(p->block_n, p->n), TILE_N)};
  l.rows = cut(p->m, TILE_M, p->block_m);
  l.packing = cut(p->b_columns, 1, ceil_div(VALUES_A_PACKING_TASK, p->k));
  const int64_t bundles = most_bundles(p, l.widest);
  l.tasks = least(TASKS_A_THREAD * p->threads, bundles * l.rows.panels);
  l.counts_offset = p->b_columns * b_stride(p->k);
  l.slots_offset = l.counts_offset + (p->experts + 1) * sizeof(int64_t);
  l.bundles_offset = l.slots_offset + p->n * p->used * sizeof(Slot);
  const int64_t end = l.bundles_offset + sizeof(Bundles) + bundles * sizeof(Bundle);
  l.threads_offset = round_up(end, GAP_BYTES) + GAP_BYTES;
  l.thread_bytes = thread_bytes(p, l.rows.block_panels * ceil_div(l.widest, direct_width()));
  return l;
}

INLINE void *scratch_at(const wdsl_matmul *p, int64_t offset) { return (uint8_t *)p->scratch + offset; }

INLINE void packing_task(const wdsl_matmul *p, const Layout *l, int64_t task) {
  const int64_t first = task * l->packing.block_panels;
  for (int64_t column = first; column < least(first + l->packing.block_panels, p->b_columns); column++)
    pack_b(p, (Place){0, column, 0, p->k}, scratch_at(p, column * b_stride(p->k)));
}

APART void write_zeros(const wdsl_matmul *p, const Part *part) {
  const int64_t bytes = (part->bottom - part->top) * element_bytes(C_TYPE);
  for (int64_t column = part->left; column < part->right; column++) {
    uint8_t *c = address(C_TYPE, &p->c, 0, part->top, part->slots[column].c);
    for (int64_t i = 0; i < bytes; i++) c[i] = 0;
  }
}

INLINE void multiply_bundle(const wdsl_matmul *p, const Layout *l, const Bundle *bundle, int64_t top,
                            int64_t bottom, int64_t thread) {
  const bool direct = !packs_a() || bundle->count <= MOST_DIRECT_TILES * direct_width();
  // Where block_k is meant for packed panels, it would cut short the rows that a direct part streams.
  const int64_t depth = direct && packs_a() && p->a.column_stride == 1 ? p->k : least(p->block_k, p->k);
  Part part = {
      .matrix = bundle->expert,
      .left = bundle->first,
      .right = bundle->first + bundle->count,
      .slots = scratch_at(p, l->slots_offset),
      .depth = depth,
      .direct = direct,
      .b = p->scratch,
      .b_block_bytes = b_panel_bytes(depth),
      .memory = scratch_at(p, l->threads_offset + thread * l->thread_bytes),
  };
  for (part.top = top; part.top < bottom; part.top = part.bottom) {
    part.bottom = least(part.top + l->rows.block_panels * TILE_M, bottom);
    if (bundle->expert == UNUSED) write_zeros(p, &part);
    else multiply_part(p, &part);
  }
}

// The first row of the bundle's panels that start at this point of the whole length, or after it.
INLINE int64_t row_from(const wdsl_matmul *p, const Layout *l, const Bundle *bundle, int64_t point) {
  const int64_t inside = point - bundle->cost_before * l->rows.panels;
  return inside < 0 ? 0 : least(ceil_div(inside, cost_of(bundle)) * TILE_M, p->m);
}

INLINE void multiplying_task(const wdsl_matmul *p, const Layout *l, int64_t task, int64_t thread) {
  const Bundles *bundles = scratch_at(p, l->bundles_offset);
  const int64_t panels = l->rows.panels, length = bundles->cost * panels;
  const int64_t start = length * task / l->tasks, end = length * (task + 1) / l->tasks;
  const Bundle *bundle = bundle_at(bundles, start / panels);
  for (; bundle < bundles->at + bundles->count && bundle->cost_before * panels < end; bundle++)
    multiply_bundle(p, l, bundle, row_from(p, l, bundle, start), row_from(p, l, bundle, end), thread);
}

int64_t wdsl_scratch_bytes(const wdsl_matmul *p) {
  Layout l = layout_of(p);
  return l.threads_offset + p->threads * l.thread_bytes;
}

int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) {
  Layout l = layout_of(p);
  return phase == PACK_B ? 1 + l.packing.blocks : phase == MULTIPLY ? l.tasks : 0;
}

void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  const Layout l = layout_of(p);
  if (phase == MULTIPLY) multiplying_task(p, &l, task, thread);
  else if (task > 0) packing_task(p, &l, task - 1);
  else
    sort_slots(p, l.widest, scratch_at(p, l.counts_offset), scratch_at(p, l.slots_offset),
               scratch_at(p, l.bundles_offset));
}
