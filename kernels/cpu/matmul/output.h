// Writes a finished tile: C = activation(alpha * totals + beta * C + bias), rounded once to C's type.
#pragma once

#include "tile.h"

#ifndef HAS_BIAS
#define HAS_BIAS 0
#endif

#if C_TYPE == TYPE_I32
// alpha and beta are integers here, and there is no bias or activation.
INLINE void write_vector(void *c, Totals totals, double alpha, double beta, const float *bias) {
  if (alpha != 1) totals *= (uint32_t)(int32_t)alpha;
  STORE(c, beta ? totals + LOAD(Words, c) * (uint32_t)(int32_t)beta : totals);
}

#else
#include "nonlinear.h"

#if PRODUCT == PRODUCT_F64
#define load_totals load_doubles
#define store_totals store_doubles
#else
#define load_totals load_floats
#define store_totals store_floats
#endif

INLINE void write_vector(void *c, Totals totals, double alpha, double beta, const float *bias) {
  totals *= (Real)alpha;
  if (beta) totals += load_totals(C_TYPE, c) * (Real)beta;
  if (HAS_BIAS) totals += load_totals(TYPE_F32, bias);
  store_totals(C_TYPE, c, activated(totals));
}
#endif

// `c` has the address of this row in each of the tile's columns.
INLINE void write_tile(const wdsl_matmul *p, uint8_t *const c[TILE_N], int width, int64_t expert, int64_t row,
                       const Tile *tile) {
  const double alpha = p->alpha, beta = p->beta;
  const int64_t rows = least(p->m - row, TILE_M), bytes = element_bytes(C_TYPE);
  float bias_edge[TILE_M];
  const float *bias = HAS_BIAS ? p->bias + expert * p->m + row : bias_edge;
  if (HAS_BIAS && rows < TILE_M) {
    const Runs inside = {(const uint8_t *)bias, 1, rows * sizeof(float)};
    copy_padded((uint8_t *)bias_edge, sizeof bias_edge, 0, inside);
    bias = bias_edge;
  }
  ROLLED for (int column = 0; column < width; column++) {
    uint64_t edge[TILE_M];
    uint8_t *target = rows < TILE_M ? (uint8_t *)edge : c[column];
    if (rows < TILE_M && beta) copy_bytes(edge, c[column], rows * bytes);
    EACH_VECTOR(v)
      write_vector(target + v * WORD_LANES * bytes, tile->at[column][v], alpha, beta, bias + v * WORD_LANES);
    if (rows < TILE_M) copy_bytes(c[column], edge, rows * bytes);
  }
}

INLINE void prefetch_column(const uint8_t *c) {
  UNROLLED for (int offset = 0; offset < TILE_M * element_bytes(C_TYPE); offset += LINE_BYTES)
    __builtin_prefetch(c + offset, 1, 2);
}
