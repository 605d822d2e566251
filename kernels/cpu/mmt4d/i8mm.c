// i8 8x8x8 with Arm's int8 matrix multiply, which takes two rows by two columns into a 2x2 block.
#include <arm_neon.h>

#include "tile.h"

static inline void store(int32_t *out, int32x4_t sums, int accumulate) {
    vst1q_s32(out, accumulate ? vaddq_s32(sums, vld1q_s32(out)) : sums);
}

void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    int32x4_t blocks[4][4];
    UNROLLED for (int i = 0; i < 16; i++) blocks[i / 4][i % 4] = vdupq_n_s32(0);
    for (; k > 0; k--, lhs += 64, rhs += 64)
        UNROLLED for (int i = 0; i < 16; i++) {
            const int rows = i / 4, columns = i % 4;
            blocks[rows][columns] =
                vmmlaq_s32(blocks[rows][columns], vld1q_s8(lhs + 16 * rows), vld1q_s8(rhs + 16 * columns));
        }
    // Two blocks side by side hold four columns of two rows: the upper row in their low halves.
    UNROLLED for (int i = 0; i < 8; i++) {
        const int rows = i / 2, half = i % 2;
        const int32x4_t left = blocks[rows][2 * half], right = blocks[rows][2 * half + 1];
        int32_t *upper = out + 16 * rows + 4 * half;
        store(upper, vcombine_s32(vget_low_s32(left), vget_low_s32(right)), accumulate);
        store(upper + 8, vcombine_s32(vget_high_s32(left), vget_high_s32(right)), accumulate);
    }
}
