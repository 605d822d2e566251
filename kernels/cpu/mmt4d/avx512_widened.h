// i8 16x16x2 on AVX-512, with values widened to 16 bits. The including file defines
// `add_products(sums, a, b)`: sums plus, in each 32-bit lane, the dot product of two pairs of 16-bit values.
#pragma once

static inline __m512i widen(const int8_t *values) {
    return _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)values));
}

// lhs goes through a buffer, a run of steps at a time: a broadcast from memory costs a load alone, one from a
// register a shuffle, on a port that the multiplies need.
void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    enum { RUN_STEPS = 32 };
    _Alignas(64) int32_t wide_lhs[RUN_STEPS][16];
    __m512i sums[16];
    UNROLLED for (int row = 0; row < 16; row++)
        sums[row] = accumulate ? _mm512_loadu_si512(out + 16 * row) : _mm512_setzero_si512();
    for (; k > 0; k -= RUN_STEPS) {
        const int steps = k < RUN_STEPS ? (int)k : RUN_STEPS;
        for (int step = 0; step < steps; step++, lhs += 32) _mm512_store_si512(wide_lhs[step], widen(lhs));
        for (int step = 0; step < steps; step++, rhs += 32) {
            const __m512i columns = widen(rhs);
            UNROLLED for (int row = 0; row < 16; row++)
                sums[row] = add_products(sums[row], columns, _mm512_set1_epi32(wide_lhs[step][row]));
        }
    }
    UNROLLED for (int row = 0; row < 16; row++) _mm512_storeu_si512(out + 16 * row, sums[row]);
}
