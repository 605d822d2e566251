// Writes a finished tile: C = alpha * totals + beta * C, in C's type.
#pragma once

#include "tile.h"

#if C_TYPE == TYPE_I32
// alpha and beta are integers here.
INLINE void write_vector(void *c, Totals totals, double alpha, double beta) {
  if (alpha != 1) totals *= (uint32_t)(int32_t)alpha;
  STORE(c, beta ? totals + LOAD(Words, c) * (uint32_t)(int32_t)beta : totals);
}

#elif PRODUCT == PRODUCT_F64
INLINE void write_vector(void *c, Totals totals, double alpha, double beta) {
  totals *= alpha;
  store_doubles(C_TYPE, c, beta ? totals + load_doubles(C_TYPE, c) * beta : totals);
}

#else
INLINE void write_vector(void *c, Totals totals, double alpha, double beta) {
  totals *= (float)alpha;
  store_floats(C_TYPE, c, beta ? totals + load_floats(C_TYPE, c) * (float)beta : totals);
}
#endif

// `rows` and `columns` count from `c` to the edges of the matrix.
INLINE void write_tile(const wdsl_matmul *p, uint8_t *c, int64_t rows, int64_t columns, const Tile *tile) {
  const double alpha = p->alpha, beta = p->beta;
  const int64_t bytes = element_bytes(C_TYPE), column_bytes = p->c.column_stride * bytes;
  const int64_t height_bytes = least(rows, TILE_M) * bytes;
  ROLLED for (int column = 0; column < least(columns, TILE_N); column++, c += column_bytes) {
    uint64_t edge[TILE_M];
    uint8_t *target = rows < TILE_M ? (uint8_t *)edge : c;
    if (rows < TILE_M && beta) copy_bytes(edge, c, height_bytes);
    EACH_VECTOR(v)
      write_vector(target + v * WORD_LANES * bytes, tile->at[column][v], alpha, beta);
    if (rows < TILE_M) copy_bytes(c, edge, height_bytes);
  }
}

INLINE void prefetch_tile(const wdsl_matmul *p, const uint8_t *c) {
  const int bytes = element_bytes(C_TYPE);
  UNROLLED for (int column = 0; column < TILE_N; column++, c += p->c.column_stride * bytes)
    UNROLLED for (int offset = 0; offset < TILE_M * bytes; offset += LINE_BYTES)
      __builtin_prefetch(c + offset, 1, 2);
}
