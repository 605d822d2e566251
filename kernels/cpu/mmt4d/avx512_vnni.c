// i8 16x16x2 and 16x16x4 on AVX-512 VNNI.
#include <immintrin.h>

#include "tile.h"

#if K0 == 2

static inline __m512i add_products(__m512i sums, __m512i a, __m512i b) { return _mm512_dpwssd_epi32(sums, a, b); }
#include "avx512_widened.h"

#else

static inline __m512i add_products(__m512i sums, __m512i a, __m512i b) { return _mm512_dpbusd_epi32(sums, a, b); }
#include "avx512_paired.h"

// vpdpbusd multiplies unsigned bytes by signed ones. Flipping rhs's top bit adds 128 to it, which adds 128 times
// its row's sum of lhs to every output; one more vpdpbusd a step gathers that excess for all 16 rows.
void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    const __m512i offset = _mm512_set1_epi8(-128);
    __m512i excess = _mm512_setzero_si512();
    Sums sums = {0};
    for (; k > 0; k--, lhs += 64, rhs += 64) {
        excess = add_products(excess, offset, _mm512_loadu_si512(lhs));
        add_step(&sums, lhs, _mm512_xor_si512(_mm512_loadu_si512(rhs), offset));
    }
    UNROLLED for (int row = 0; row < 16; row++) {
        const __m512i row_excess = _mm512_permutexvar_epi32(_mm512_set1_epi32(row), excess);
        _mm512_storeu_si512(out + 16 * row, _mm512_sub_epi32(row_of(&sums, row, out, accumulate), row_excess));
    }
}

#endif
