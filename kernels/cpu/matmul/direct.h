// Multiplies plain types by a few columns, at the speed of memory. A is read where it lies, in several
// streams at once: rows that are contiguous as dot products, and columns that are as multiples added to the
// tile. B's panel is Lanes[vectors of k][PANEL_N], with zeros past the end of k.
#pragma once

#include "scales.h"

#define DIRECT_N (TILE_N < 4 ? TILE_N : 4)
#define MOST_ROWS 4
#define WORDS_AT_ONCE (WORD_LANES < 8 / WORD_VALUES ? WORD_LANES : 8 / WORD_VALUES)
#define AHEAD_BYTES 512
_Static_assert(TILE_M % MOST_ROWS == 0, "tile_m must be a multiple of 4");

INLINE int direct_width(void) { return DIRECT_N; }

// `values` of them, `stride` elements apart, and then zeros.
INLINE Lanes gather(int type, const uint8_t *source, int64_t stride, int64_t values) {
  const int bytes = element_bytes(type);
  Lanes padded = {0};
  ROLLED for (int i = 0; i < least(values, VECTOR_VALUES); i++)
    __builtin_memcpy((uint8_t *)&padded + i * bytes, source + i * stride * bytes, bytes);
  return words_along(type, (const uint8_t *)&padded);
}

INLINE void pack_vectors(const wdsl_matmul *p, Place columns, void *panel) {
  const int64_t stride = p->b.row_stride;
  ROLLED for (int column = 0; column < PANEL_N; column++) {
    const int64_t line = least(columns.line + column, p->b_columns - 1);
    const uint8_t *source = address(B_TYPE, &p->b, columns.batch, columns.k, line);
    Lanes *target = (Lanes *)panel + column;
    ROLLED for (int64_t left = columns.depth; left > 0; left -= VECTOR_VALUES, target += PANEL_N) {
      bool whole = stride == 1 && left >= VECTOR_VALUES;
      *target = whole ? words_along(B_TYPE, source) : gather(B_TYPE, source, stride, left);
      source += VECTOR_VALUES * stride * element_bytes(B_TYPE);
    }
  }
}

typedef __typeof__(((Sums){0})[0]) Sum;

INLINE Sum add_lanes(Sums sums) {
  Sum total = 0;
  UNROLLED for (int i = 0; i < WORD_LANES; i++) total += sums[i];
  return total;
}

INLINE const Lanes *vector_at(const Columns *b, int column, uint64_t k) {
  return (const Lanes *)b->panels[PANEL_OF(column)] + k / VECTOR_VALUES * PANEL_N + IN_PANEL(column);
}

INLINE int rows_at_once(int width) { return width <= 3 || VECTOR_BYTES == 64 ? MOST_ROWS : 2; }

#define EACH_ROW(row, width) UNROLLED for (int row = 0; row < rows_at_once(width); row++)
#define EACH_DOT(row, column, width) EACH_ROW(row, width) EACH_COLUMN(column, width)

INLINE void add_dots(int width, const wdsl_matmul *p, const Place *rows, const Columns *b, Tile *tile) {
  const int bytes = element_bytes(A_TYPE);
  ROLLED for (int first = 0; first < least(TILE_M, p->m - rows->line); first += rows_at_once(width)) {
    // Rows past the edge repeat the last one, and are not written out.
    const uint8_t *a[MOST_ROWS];
    EACH_ROW(row, width)
      a[row] = address(A_TYPE, &p->a, rows->batch, least(rows->line + first + row, p->m - 1), rows->k);
    const float *scales[MOST_ROWS] = {0};
    if (IS_SCALED) EACH_ROW(row, width) scales[row] = scales_of_row(p, rows->batch, rows->line + first + row);
    Sums sums[MOST_ROWS][DIRECT_N];
    EACH_DOT(row, column, width) sums[row][column] = (Sums){0};

    Lanes words[MOST_ROWS];
    int64_t k = 0;
    ROLLED for (; k + VECTOR_VALUES <= rows->depth; k += VECTOR_VALUES) {
      EACH_ROW(row, width) {
        prefetch(a[row] + k * bytes + AHEAD_BYTES, 1);
        words[row] = scaled(words_along(A_TYPE, a[row] + k * bytes), scales[row], rows->k + k);
      }
      EACH_DOT(row, column, width)
        sums[row][column] = add_products(sums[row][column], words[row], *vector_at(b, column, k));
    }
    if (k < rows->depth) {
      EACH_ROW(row, width)
        words[row] = scaled(gather(A_TYPE, a[row] + k * bytes, 1, rows->depth - k), scales[row], rows->k + k);
      EACH_DOT(row, column, width)
        sums[row][column] = add_products(sums[row][column], words[row], *vector_at(b, column, k));
    }
    EACH_DOT(row, column, width) ((Sum *)tile->at[column])[first + row] += add_lanes(sums[row][column]);
  }
}

// Adds WORDS_AT_ONCE words of k to vector `v` of the tile.
INLINE void add_multiple(int width, Tile *tile, int v, const uint8_t *a, int64_t column_bytes,
                         const Lanes b[WORDS_AT_ONCE][DIRECT_N]) {
  Sums sums[DIRECT_N];
  EACH_COLUMN(column, width) sums[column] = tile->at[column][v];
  UNROLLED for (int i = 0; i < WORDS_AT_ONCE; i++, a += WORD_VALUES * column_bytes) {
    UNROLLED for (int j = 0; j < WORD_VALUES; j++) prefetch(a + j * column_bytes + AHEAD_BYTES, 1);
    const Lanes words = words_across(A_TYPE, a, column_bytes);
    EACH_COLUMN(column, width) sums[column] = add_products(sums[column], words, b[i][column]);
  }
  EACH_COLUMN(column, width) tile->at[column][v] = sums[column];
}

INLINE void add_multiples(int width, const wdsl_matmul *p, const Place *rows, const Columns *columns,
                          Tile *tile) {
  const int bytes = element_bytes(A_TYPE), vector_bytes = WORD_LANES * bytes;
  const int values = WORDS_AT_ONCE * WORD_VALUES;
  const int64_t height = least(TILE_M, p->m - rows->line), column_bytes = p->a.column_stride * bytes;
  ROLLED for (int64_t k = 0; k < rows->depth; k += values) {
    Lanes b[WORDS_AT_ONCE][DIRECT_N];
    UNROLLED for (int i = 0; i < WORDS_AT_ONCE; i++)
      EACH_COLUMN(column, width)
        b[i][column] = broadcast((*vector_at(columns, column, k))[k % VECTOR_VALUES / WORD_VALUES + i]);

    const uint8_t *a = address(A_TYPE, &p->a, rows->batch, rows->line, rows->k + k);
    const int64_t depth = least(rows->depth - k, values), whole = depth == values ? height / WORD_LANES : 0;
    int v = 0;
    ROLLED for (; v < whole; v++, a += vector_bytes) add_multiple(width, tile, v, a, column_bytes, b);
    ROLLED for (; v * WORD_LANES < height; v++, a += vector_bytes) {
      uint8_t edge[WORDS_AT_ONCE * VECTOR_BYTES];
      const Runs inside = {a, depth, least(height - v * WORD_LANES, WORD_LANES) * bytes, column_bytes};
      copy_padded(edge, sizeof edge, vector_bytes, inside);
      add_multiple(width, tile, v, edge, vector_bytes, b);
    }
  }
}

APART void multiply_direct(const wdsl_matmul *p, const Place *rows, const Columns *columns, Tile *tile) {
  if (rows->k == 0) copy_padded((uint8_t *)tile, sizeof(Tile), 0, (Runs){0});
  if (p->a.column_stride == 1) {
    BY_WIDTH(DIRECT_N, columns->width, add_dots, p, rows, columns, tile);
  } else {
    BY_WIDTH(DIRECT_N, columns->width, add_multiples, p, rows, columns, tile);
  }
}
