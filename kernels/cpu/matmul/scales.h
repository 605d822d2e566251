// The scales of the formats whose codes are bytes. The codes are read as a plain type, and scaled as floats.
#pragma once

#include "plain.h"

#if defined(FORMAT_FP8_BLOCK)
#define SCALE_ROWS 128
#define SCALE_COLUMNS 128
#else
#define SCALE_ROWS 1
#define SCALE_COLUMNS (1ull << 62)
#endif

#ifdef SCALES_TYPE
#define IS_SCALED 1
#else
#define IS_SCALED 0
#endif

// The scales along a row. Rows past the edge repeat the last one.
INLINE const float *scales_of_row(const wdsl_matmul *p, int64_t matrix, int64_t row) {
  const int64_t line = matrix * ceil_div(p->m, SCALE_ROWS) + least(row, p->m - 1) / SCALE_ROWS;
  return (const float *)p->scales + line * ceil_div(p->k, SCALE_COLUMNS);
}

// `words` are a row's from `k` on. No vector spans two scales, as a block of k has whole vectors.
INLINE Lanes scaled(Lanes words, const float *scales, uint64_t k) {
  return IS_SCALED ? (Lanes)((Floats)words * scales[k / SCALE_COLUMNS]) : words;
}

// Scales a packed panel, which is float[k][TILE_M].
INLINE void scale_panel(const wdsl_matmul *p, Place rows, Floats *panel) {
  for (int64_t k = rows.k, end; k < rows.k + rows.depth; k = end) {
    end = least(rows.k + rows.depth, (k / SCALE_COLUMNS + 1) * SCALE_COLUMNS);
    float scales[TILE_M];
    ROLLED for (int row = 0; row < TILE_M; row++)
      scales[row] = scales_of_row(p, rows.batch, rows.line + row)[k / SCALE_COLUMNS];
    ROLLED for (; k < end; k++) EACH_VECTOR(v) *panel++ *= LOAD(Floats, scales + v * WORD_LANES);
  }
}
