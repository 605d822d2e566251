// The tasks of a product without experts: a grid of equal parts. B's panels are TILE_N columns by block_k.
#pragma once

#include "nest.h"

typedef struct {
  Cut rows, columns, packing;
  int64_t depth, depth_blocks;
  int64_t b_block_bytes, b_product_bytes;  // All columns, for one block of k and for the whole of it.
  int64_t threads_offset, thread_bytes;
} Layout;

APART Layout layout_of(const wdsl_matmul *p) {
  Layout l = {.depth = least(p->block_k, p->k), .depth_blocks = ceil_div(p->k, p->block_k)};
  l.rows = cut(p->m, TILE_M, p->block_m);
  l.columns = cut(p->n, TILE_N, p->block_n);
  l.packing = cut(p->n, TILE_N, ceil_div(VALUES_A_PACKING_TASK, l.depth));
  l.b_block_bytes = l.columns.panels * b_stride(l.depth);
  int64_t last_depth = p->k - (l.depth_blocks - 1) * l.depth;
  l.b_product_bytes = (l.depth_blocks - 1) * l.b_block_bytes + l.columns.panels * b_stride(last_depth);
  l.threads_offset = round_up(p->batch * l.b_product_bytes, GAP_BYTES) + GAP_BYTES;
  l.thread_bytes = thread_bytes(p, l.rows.block_panels * l.columns.block_panels);
  return l;
}

INLINE void packing_task(const wdsl_matmul *p, const Layout *l, int64_t task) {
  const int64_t depth_block = task % l->depth_blocks, block = task / l->depth_blocks;
  const int64_t k = depth_block * l->depth, depth = least(l->depth, p->k - k);
  const int64_t width = l->packing.block_panels * TILE_N, first = block % l->packing.blocks * width;
  const int64_t batch = block / l->packing.blocks;
  uint8_t *b_block = (uint8_t *)p->scratch + batch * l->b_product_bytes + depth_block * l->b_block_bytes;
  for (int64_t column = first; column < least(first + width, p->n); column += TILE_N)
    pack_b(p, (Place){batch, column, k, depth}, b_block + column / TILE_N * b_stride(depth));
}

INLINE void multiplying_task(const wdsl_matmul *p, const Layout *l, int64_t task, int64_t thread) {
  // Rows change fastest, so threads that run at one time read the same columns of B.
  const int64_t block = task / l->rows.blocks, batch = block / l->columns.blocks;
  const int64_t height = l->rows.block_panels * TILE_M, width = l->columns.block_panels * TILE_N;
  const int64_t top = task % l->rows.blocks * height, left = block % l->columns.blocks * width;
  const Part part = {
      .matrix = batch / (p->batch / p->a_batch),
      .batch = batch,
      .top = top,
      .bottom = least(top + height, p->m),
      .left = left,
      .right = least(left + width, p->n),
      .depth = l->depth,
      .direct = !packs_a(),
      .b = (uint8_t *)p->scratch + batch * l->b_product_bytes,
      .b_block_bytes = l->b_block_bytes,
      .memory = (uint8_t *)p->scratch + l->threads_offset + thread * l->thread_bytes,
  };
  multiply_part(p, &part);
}

int64_t wdsl_scratch_bytes(const wdsl_matmul *p) {
  Layout l = layout_of(p);
  return l.threads_offset + p->threads * l.thread_bytes;
}

int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) {
  Layout l = layout_of(p);
  if (phase == PACK_B) return p->batch * l.packing.blocks * l.depth_blocks;
  return phase == MULTIPLY ? p->batch * l.columns.blocks * l.rows.blocks : 0;
}

void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  const Layout l = layout_of(p);
  if (phase == PACK_B) packing_task(p, &l, task);
  else multiplying_task(p, &l, task, thread);
}
