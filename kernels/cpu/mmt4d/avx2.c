// f32 8x8x1 and i8 8x8x2 on AVX2 with FMA.
#include <immintrin.h>

#include "tile.h"

#if defined(INPUT_F32)

// A broadcast for each row makes 9 loads for 8 multiplies, and loads become the limit. So rows go in pairs: one
// 64-bit broadcast holds both, and meets the even columns, then the odd ones, each doubled by the load itself.
// even[p] holds (row 2p, column 0), (row 2p + 1, column 0), (row 2p, column 2) and so on.
void mmt4d_tile(float *restrict out, const float *restrict lhs, const float *restrict rhs, int64_t k,
                int accumulate) {
    __m256 even[4], odd[4];
    UNROLLED for (int pair = 0; pair < 4; pair++) even[pair] = odd[pair] = _mm256_setzero_ps();
    _Pragma("GCC unroll 2") for (; k > 0; k--, lhs += 8, rhs += 8) {
        const __m256 even_columns = _mm256_moveldup_ps(_mm256_loadu_ps(rhs));
        const __m256 odd_columns = _mm256_movehdup_ps(_mm256_loadu_ps(disguised(rhs)));
        UNROLLED for (int pair = 0; pair < 4; pair++) {
            const __m256 rows = _mm256_castpd_ps(_mm256_set1_pd(load_pair(lhs + 2 * pair)));
            even[pair] = _mm256_fmadd_ps(rows, even_columns, even[pair]);
            odd[pair] = _mm256_fmadd_ps(rows, odd_columns, odd[pair]);
        }
    }
    UNROLLED for (int row = 0; row < 8; row++) {
        __m256 sums = row % 2 ? _mm256_blend_ps(_mm256_movehdup_ps(even[row / 2]), odd[row / 2], 0xAA)
                              : _mm256_blend_ps(even[row / 2], _mm256_moveldup_ps(odd[row / 2]), 0xAA);
        if (accumulate) sums = _mm256_add_ps(sums, _mm256_loadu_ps(out + 8 * row));
        _mm256_storeu_ps(out + 8 * row, sums);
    }
}

#else

static inline __m256i widen(const int8_t *values) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)values));
}

// Values are widened to 16 bits, since vpmaddubsw would saturate. lhs goes through a buffer, a run of steps at a
// time: a broadcast from memory costs a load alone, one from a register a shuffle. Rows go in pairs here too, and
// meet the columns in order (`straight`), then with neighbours swapped (`crossed`).
void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    enum { RUN_STEPS = 32, SWAP_NEIGHBOURS = 0xB1 };
    _Alignas(32) int32_t wide_lhs[RUN_STEPS][8];
    __m256i straight[4], crossed[4];
    UNROLLED for (int pair = 0; pair < 4; pair++) straight[pair] = crossed[pair] = _mm256_setzero_si256();
    for (; k > 0; k -= RUN_STEPS) {
        const int steps = k < RUN_STEPS ? (int)k : RUN_STEPS;
        for (int step = 0; step < steps; step++, lhs += 16) _mm256_store_si256((__m256i *)wide_lhs[step], widen(lhs));
        for (int step = 0; step < steps; step++, rhs += 16) {
            const __m256i columns = widen(rhs), swapped = _mm256_shuffle_epi32(columns, SWAP_NEIGHBOURS);
            UNROLLED for (int pair = 0; pair < 4; pair++) {
                const __m256i rows = _mm256_castpd_si256(_mm256_set1_pd(load_pair(wide_lhs[step] + 2 * pair)));
                straight[pair] = _mm256_add_epi32(straight[pair], _mm256_madd_epi16(rows, columns));
                crossed[pair] = _mm256_add_epi32(crossed[pair], _mm256_madd_epi16(rows, swapped));
            }
        }
    }
    UNROLLED for (int row = 0; row < 8; row++) {
        const __m256i uncrossed = _mm256_shuffle_epi32(crossed[row / 2], SWAP_NEIGHBOURS);
        __m256i sums = row % 2 ? _mm256_blend_epi32(uncrossed, straight[row / 2], 0xAA)
                               : _mm256_blend_epi32(straight[row / 2], uncrossed, 0xAA);
        if (accumulate) sums = _mm256_add_epi32(sums, _mm256_loadu_si256((const __m256i *)out + row));
        _mm256_storeu_si256((__m256i *)out + row, sums);
    }
}

#endif
