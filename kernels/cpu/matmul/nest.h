// The one loop nest. A family of kernels defines the functions declared below, and includes tasks.h.
//
// Phase 0 packs all of B into panels. In phase 1 a task takes a part of C, of up to block_m rows by block_n
// columns:
//
//   for each block_k of k                    B's block, which stays in L2
//     for each TILE_M rows: pack_a           A's panel, which stays in L1
//       for each TILE_N columns: multiply    a tile, in registers
//
// A tile takes fewer bytes of B than of A, so B is the one that streams. Between blocks of k the tiles wait
// in the thread's own memory, in the order of their use and in the accumulator's type; C is touched once.
// A part with too few columns to repay packing is direct: its tiles read A where it lies.
#pragma once

#include "output.h"

// A panel's corner, and how much of k it has. `line` is a row of A or a column of B.
typedef struct {
  int64_t batch, line, k, depth;
} Place;

INLINE int64_t a_panel_bytes(int64_t depth);  // 0 if every part is direct.
INLINE int64_t b_panel_bytes(int64_t depth);
INLINE int direct_width(void);                           // The columns of a direct part's tile.
INLINE Runs a_source(const wdsl_matmul *p, Place rows);  // What `pack_a` will read.
static void pack_a(const wdsl_matmul *p, Place rows, void *panel);
static void pack_b(const wdsl_matmul *p, Place columns, void *panel);
// Each adds a product to the tile, which holds nothing yet if rows->k is 0.
static void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const Columns *columns,
                     Tile *tile);
static void multiply_direct(const wdsl_matmul *p, const Place *rows, const Columns *columns, Tile *tile);

INLINE bool packs_a(void) { return a_panel_bytes(256) > 0; }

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

// The column of B that a slot reads, and the column of C that it writes.
typedef struct {
  int64_t b, c;
} Slot;

typedef struct {
  int64_t matrix, batch;  // Which A, and which B and C.
  int64_t top, bottom, left, right;
  const Slot *slots;  // With experts, `left` and `right` count these.
  int64_t depth;      // Of a block of k.
  bool direct;
  const uint8_t *b;  // The packed B, whose blocks of k lie `b_block_bytes` apart.
  int64_t b_block_bytes;
  uint8_t *memory;  // The thread's own: A's panel, and then the tiles.
} Part;

// From one panel of B to the next. Single columns take an odd number of lines, to spread over the cache.
INLINE int64_t b_stride(int64_t depth) {
  return round_up(b_panel_bytes(depth), LINE_BYTES) | (ROUTED ? LINE_BYTES : 0);
}

INLINE int64_t tiles_offset(const wdsl_matmul *p) {
  return round_up(a_panel_bytes(least(p->block_k, p->k)), LINE_BYTES);
}

// For parts of so many tiles.
INLINE int64_t thread_bytes(const wdsl_matmul *p, int64_t tiles) {
  return round_up(tiles_offset(p) + (p->k > p->block_k ? tiles : 1) * sizeof(Tile), GAP_BYTES) + GAP_BYTES;
}

INLINE Place rows_at(const wdsl_matmul *p, const Part *part, int64_t row, int64_t k) {
  return (Place){part->matrix, row, k, least(part->depth, p->k - k)};
}

// Past the part's edge there is nothing to look up, so its last slot repeats.
INLINE Slot slot_at(const Part *part, int64_t column) {
  return ROUTED ? part->slots[least(column, part->right - 1)] : (Slot){column, column};
}

INLINE Columns columns_at(const Part *part, const uint8_t *b_block, int64_t stride, int64_t first, int most) {
  Columns columns = {.width = least(most, part->right - first)};
  EACH_PANEL(i) columns.panels[i] = b_block + (uint64_t)slot_at(part, first + i).b / PANEL_N * stride;
  return columns;
}

// Asks L2 for the next `lines` cache lines of `runs`, of whose first `done` bytes it has asked already.
INLINE void prefetch_runs(Runs *runs, int64_t *done, int64_t lines) {
  for (; lines > 0 && runs->count > 0; lines--) {
    __builtin_prefetch(runs->start + *done, 0, 2);
    *done += LINE_BYTES;
    if (*done >= runs->bytes) *done = 0, runs->start += runs->stride_bytes, runs->count--;
  }
}

// What is packed after these rows.
INLINE Runs next_source(const wdsl_matmul *p, const Part *part, Place rows) {
  if (rows.line + TILE_M < part->bottom) return a_source(p, rows_at(p, part, rows.line + TILE_M, rows.k));
  if (rows.k + rows.depth < p->k) return a_source(p, rows_at(p, part, part->top, rows.k + rows.depth));
  return (Runs){0};
}

INLINE void multiply_part(const wdsl_matmul *p, const Part *part) {
  const bool direct = part->direct;
  const int width = direct ? direct_width() : TILE_N;
  const int64_t tiles_across = ceil_div(part->right - part->left, width);
  const uint8_t *b_block = part->b;

  for (int64_t k = 0; k < p->k; k += part->depth, b_block += part->b_block_bytes) {
    const bool last = k + part->depth >= p->k;
    Tile *tile = (Tile *)(part->memory + tiles_offset(p));
    for (int64_t row = part->top; row < part->bottom; row += TILE_M) {
      const Place rows = rows_at(p, part, row, k);
      const int64_t stride = b_stride(ROUTED ? p->k : rows.depth);
      if (!direct) pack_a(p, rows, part->memory);

      // The next panel of A arrives from memory, a share with each tile, while this one is multiplied.
      Runs next = direct ? (Runs){0} : next_source(p, part, rows);
      int64_t done = 0, share = ceil_div(next.count * ceil_div(next.bytes, LINE_BYTES), tiles_across);

      for (int64_t first = part->left; first < part->right; first += width) {
        const Columns columns = columns_at(part, b_block, stride, first, width);
        uint8_t *c[TILE_N];
        prefetch_runs(&next, &done, share);
        if (last) EACH_COLUMN(column, TILE_N) {
          c[column] = address(C_TYPE, &p->c, part->batch, row, slot_at(part, first + column).c);
          prefetch_column(c[column]);
        }
        if (direct) multiply_direct(p, &rows, &columns, tile);
        else multiply(p, &rows, part->memory, &columns, tile);
        if (last) write_tile(p, c, columns.width, ROUTED ? part->matrix : 0, row, tile);
        tile += part->depth < p->k;
      }
    }
  }
}
