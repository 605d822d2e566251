// bf16 16x16x2 on AVX-512 BF16. vdpbf16ps takes subnormal values as zero.
#include <immintrin.h>

#include "tile.h"

void mmt4d_tile(float *restrict out, const uint16_t *restrict lhs, const uint16_t *restrict rhs, int64_t k,
                int accumulate) {
    __m512 sums[16];
    UNROLLED for (int row = 0; row < 16; row++)
        sums[row] = accumulate ? _mm512_loadu_ps(out + 16 * row) : _mm512_setzero_ps();
    for (; k > 0; k--, lhs += 32, rhs += 32) {
        const __m512bh columns = (__m512bh)_mm512_loadu_si512(rhs);
        UNROLLED for (int row = 0; row < 16; row++)
            sums[row] = _mm512_dpbf16_ps(sums[row], columns, (__m512bh)_mm512_set1_epi32(load_word(lhs + 2 * row)));
    }
    UNROLLED for (int row = 0; row < 16; row++) _mm512_storeu_ps(out + 16 * row, sums[row]);
}
