// i8 8x8x4 with Arm's dot product. sums[row][half] holds four columns.
#include <arm_neon.h>

#include "tile.h"

void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    int32x4_t sums[8][2];
    UNROLLED for (int i = 0; i < 16; i++) sums[i / 2][i % 2] = accumulate ? vld1q_s32(out + 4 * i) : vdupq_n_s32(0);
    for (; k > 0; k--, lhs += 32, rhs += 32)
        UNROLLED for (int i = 0; i < 4; i++) {
            const int row = i / 2 * 4, half = i % 2;
            const int8x16_t rows = vld1q_s8(lhs + 4 * row), columns = vld1q_s8(rhs + 16 * half);
            sums[row + 0][half] = vdotq_laneq_s32(sums[row + 0][half], columns, rows, 0);
            sums[row + 1][half] = vdotq_laneq_s32(sums[row + 1][half], columns, rows, 1);
            sums[row + 2][half] = vdotq_laneq_s32(sums[row + 2][half], columns, rows, 2);
            sums[row + 3][half] = vdotq_laneq_s32(sums[row + 3][half], columns, rows, 3);
        }
    UNROLLED for (int i = 0; i < 16; i++) vst1q_s32(out + 4 * i, sums[i / 2][i % 2]);
}
