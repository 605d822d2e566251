// f32 16x16x1 and i8 16x16x2 on AVX-512 F and BW.
#include <immintrin.h>

#include "tile.h"

#if defined(INPUT_F32)

// Rows go in pairs, as in avx2.c: 10 loads for 16 multiplies in place of 17.
void mmt4d_tile(float *restrict out, const float *restrict lhs, const float *restrict rhs, int64_t k,
                int accumulate) {
    __m512 even[8], odd[8];
    UNROLLED for (int pair = 0; pair < 8; pair++) even[pair] = odd[pair] = _mm512_setzero_ps();
    _Pragma("GCC unroll 2") for (; k > 0; k--, lhs += 16, rhs += 16) {
        const __m512 even_columns = _mm512_moveldup_ps(_mm512_loadu_ps(rhs));
        const __m512 odd_columns = _mm512_movehdup_ps(_mm512_loadu_ps(disguised(rhs)));
        UNROLLED for (int pair = 0; pair < 8; pair++) {
            const __m512 rows = _mm512_castpd_ps(_mm512_set1_pd(load_pair(lhs + 2 * pair)));
            even[pair] = _mm512_fmadd_ps(rows, even_columns, even[pair]);
            odd[pair] = _mm512_fmadd_ps(rows, odd_columns, odd[pair]);
        }
    }
    UNROLLED for (int row = 0; row < 16; row++) {
        __m512 sums = row % 2 ? _mm512_mask_movehdup_ps(odd[row / 2], 0x5555, even[row / 2])
                              : _mm512_mask_moveldup_ps(even[row / 2], 0xAAAA, odd[row / 2]);
        if (accumulate) sums = _mm512_add_ps(sums, _mm512_loadu_ps(out + 16 * row));
        _mm512_storeu_ps(out + 16 * row, sums);
    }
}

#else

static inline __m512i add_products(__m512i sums, __m512i a, __m512i b) {
    return _mm512_add_epi32(sums, _mm512_madd_epi16(a, b));
}
#include "avx512_widened.h"

#endif
