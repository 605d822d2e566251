// i8 16x16x2 on AVX-512, with values widened to 16 bits. The including file defines
// `add_products(sums, a, b)`: sums plus, in each 32-bit lane, the dot product of two pairs of 16-bit values.
#pragma once

#include "avx512_paired.h"

static inline __m512i widen(const int8_t *values) {
    return _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)values));
}

// lhs goes through a ring in memory, a few steps ahead of its use: a broadcast from memory costs a load alone, one
// from a register a shuffle, on a port that the multiplies need.
void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    enum { RING_STEPS = 8 };
    _Alignas(64) int32_t ring[RING_STEPS][16];
    Sums sums = {0};
    for (int step = 0; step < RING_STEPS && step < k; step++) _mm512_store_si512(ring[step], widen(lhs + 32 * step));
    for (uint64_t step = 0; step < k; step++) {
        int32_t *rows = ring[step % RING_STEPS];
        add_step(&sums, rows, widen(rhs + 32 * step));
        if (step + RING_STEPS < k) _mm512_store_si512(rows, widen(lhs + 32 * (step + RING_STEPS)));
    }
    UNROLLED for (int row = 0; row < 16; row++) _mm512_storeu_si512(out + 16 * row, row_of(&sums, row, out, accumulate));
}
