// The one loop nest. A family of kernels includes this and defines the six functions declared below.
//
// Phase 0 packs all of B into panels of TILE_N columns by block_k. In phase 1 a task takes block_m rows by
// block_n columns of C:
//
//   for each block_k of k                    B's block, which stays in L2
//     for each TILE_M rows: pack_a           A's panel, which stays in L1
//       for each TILE_N columns: multiply    a tile, in registers
//
// A tile takes fewer bytes of B than of A, so B is the one that streams. Between blocks of k the tiles wait
// in the thread's own memory, in the order of their use and in the accumulator's type; C is touched once.
#pragma once

#include "output.h"

// A panel's corner, and how much of k it has. `line` is a row of A or a column of B.
typedef struct {
  int64_t batch, line, k, depth;
} Place;

INLINE int64_t a_panel_bytes(int64_t depth);  // 0 if `multiply` reads A where it lies.
INLINE int64_t b_panel_bytes(int64_t depth);
INLINE Runs a_source(const wdsl_matmul *p, Place rows);  // What `pack_a` will read.
static void pack_a(const wdsl_matmul *p, Place rows, void *panel);
static void pack_b(const wdsl_matmul *p, Place columns, void *panel);
// Adds the panels' product to the tile, which holds nothing yet if rows->k is 0.
static void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const void *b_panel,
                     Tile *tile);

enum { PACK_B, MULTIPLY };

// Enough that drawing a ticket costs nothing beside packing them.
#define VALUES_A_PACKING_TASK 8192
// Between threads' memory, so that no prefetcher of one reaches into the next.
#define GAP_BYTES 4096

// A dimension in panels, and those in blocks that are as equal as can be.
typedef struct {
  int64_t panels, blocks, block_panels;
} Cut;

INLINE Cut cut(int64_t size, int64_t panel_size, int64_t block_size) {
  int64_t panels = ceil_div(size, panel_size);
  int64_t block_panels = ceil_div(panels, ceil_div(panels, ceil_div(block_size, panel_size)));
  return (Cut){panels, ceil_div(panels, block_panels), block_panels};
}

typedef struct {
  Cut rows, columns, packing;
  int64_t depth, depth_blocks;
  int64_t b_block_bytes, b_product_bytes;  // All columns, for one block of k and for the whole of it.
  int64_t a_bytes, threads_offset, thread_bytes;
} Layout;

INLINE int64_t b_stride(int64_t depth) { return round_up(b_panel_bytes(depth), LINE_BYTES); }

APART Layout layout_of(const wdsl_matmul *p) {
  Layout l = {.depth = least(p->block_k, p->k), .depth_blocks = ceil_div(p->k, p->block_k)};
  l.rows = cut(p->m, TILE_M, p->block_m);
  l.columns = cut(p->n, TILE_N, p->block_n);
  l.packing = cut(p->n, TILE_N, ceil_div(VALUES_A_PACKING_TASK, l.depth));
  l.b_block_bytes = l.columns.panels * b_stride(l.depth);
  int64_t last_depth = p->k - (l.depth_blocks - 1) * l.depth;
  l.b_product_bytes = (l.depth_blocks - 1) * l.b_block_bytes + l.columns.panels * b_stride(last_depth);
  int64_t tiles = l.depth_blocks > 1 ? l.rows.block_panels * l.columns.block_panels : 1;
  l.a_bytes = round_up(a_panel_bytes(l.depth), LINE_BYTES);
  l.threads_offset = round_up(p->batch * l.b_product_bytes, GAP_BYTES) + GAP_BYTES;
  l.thread_bytes = round_up(l.a_bytes + tiles * sizeof(Tile), GAP_BYTES) + GAP_BYTES;
  return l;
}

INLINE Place place_at(const wdsl_matmul *p, int64_t batch, int64_t line, int64_t k) {
  return (Place){batch, line, k, least(p->block_k, p->k - k)};
}

INLINE uint8_t *b_panel_at(const wdsl_matmul *p, const Layout *l, Place columns) {
  return (uint8_t *)p->scratch + columns.batch * l->b_product_bytes +
         columns.k / l->depth * l->b_block_bytes + columns.line / TILE_N * b_stride(columns.depth);
}

INLINE void packing_task(const wdsl_matmul *p, const Layout *l, int64_t task) {
  int64_t k = task % l->depth_blocks * l->depth, block = task / l->depth_blocks;
  int64_t width = l->packing.block_panels * TILE_N, first = block % l->packing.blocks * width;
  for (int64_t column = first; column < least(first + width, p->n); column += TILE_N) {
    Place columns = place_at(p, block / l->packing.blocks, column, k);
    pack_b(p, columns, b_panel_at(p, l, columns));
  }
}

// Asks L2 for the next `lines` cache lines of `runs`, of whose first `done` bytes it has asked already.
INLINE void prefetch_runs(Runs *runs, int64_t *done, int64_t lines) {
  for (; lines > 0 && runs->count > 0; lines--) {
    __builtin_prefetch(runs->start + *done, 0, 2);
    *done += LINE_BYTES;
    if (*done >= runs->bytes) *done = 0, runs->start += runs->stride_bytes, runs->count--;
  }
}

INLINE void multiplying_task(const wdsl_matmul *p, const Layout *l, int64_t task, int64_t thread) {
  // Rows change fastest, so threads that run at one time read the same columns of B.
  const int64_t block = task / l->rows.blocks, batch = block / l->columns.blocks;
  const int64_t height = l->rows.block_panels * TILE_M, width = l->columns.block_panels * TILE_N;
  const int64_t top = task % l->rows.blocks * height, bottom = least(top + height, p->m);
  const int64_t left = block % l->columns.blocks * width, right = least(left + width, p->n);
  uint8_t *a_panel = (uint8_t *)p->scratch + l->threads_offset + thread * l->thread_bytes;

  for (int64_t k = 0; k < p->k; k += l->depth) {
    const bool last = k + l->depth >= p->k;
    const uint8_t *b_block = b_panel_at(p, l, place_at(p, batch, left, k));
    Tile *tile = (Tile *)(a_panel + l->a_bytes);
    for (int64_t row = top; row < bottom; row += TILE_M) {
      const Place rows = place_at(p, batch, row, k);
      pack_a(p, rows, a_panel);

      // The next panel of A arrives from memory, a share with each tile, while this one is multiplied.
      Runs next = {0};
      if (l->a_bytes && row + TILE_M < bottom) next = a_source(p, place_at(p, batch, row + TILE_M, k));
      else if (l->a_bytes && !last) next = a_source(p, place_at(p, batch, top, k + l->depth));
      int64_t done = 0,
              share = ceil_div(next.count * ceil_div(next.bytes, LINE_BYTES), l->columns.block_panels);

      const uint8_t *b_panel = b_block;
      for (int64_t column = left; column < right; column += TILE_N, b_panel += b_stride(rows.depth)) {
        uint8_t *c = address(C_TYPE, &p->c, batch, row, column);
        prefetch_runs(&next, &done, share);
        if (last) prefetch_tile(p, c);
        multiply(p, &rows, a_panel, b_panel, tile);
        if (last) write_tile(p, c, p->m - row, p->n - column, tile);
        tile += l->depth_blocks > 1;
      }
    }
  }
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
