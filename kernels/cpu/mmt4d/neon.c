// f32 8x8x1 and i8 8x8x1 on NEON. sums[row][half] holds four columns.
#include <arm_neon.h>

#include "tile.h"

#if defined(INPUT_F32)

void mmt4d_tile(float *restrict out, const float *restrict lhs, const float *restrict rhs, int64_t k,
                int accumulate) {
    float32x4_t sums[8][2];
    UNROLLED for (int i = 0; i < 16; i++) sums[i / 2][i % 2] = accumulate ? vld1q_f32(out + 4 * i) : vdupq_n_f32(0);
    for (; k > 0; k--, lhs += 8, rhs += 8)
        UNROLLED for (int i = 0; i < 4; i++) {
            const int row = i / 2 * 4, half = i % 2;
            const float32x4_t rows = vld1q_f32(lhs + row), columns = vld1q_f32(rhs + 4 * half);
            sums[row + 0][half] = vfmaq_laneq_f32(sums[row + 0][half], columns, rows, 0);
            sums[row + 1][half] = vfmaq_laneq_f32(sums[row + 1][half], columns, rows, 1);
            sums[row + 2][half] = vfmaq_laneq_f32(sums[row + 2][half], columns, rows, 2);
            sums[row + 3][half] = vfmaq_laneq_f32(sums[row + 3][half], columns, rows, 3);
        }
    UNROLLED for (int i = 0; i < 16; i++) vst1q_f32(out + 4 * i, sums[i / 2][i % 2]);
}

#else

// A macro, since a lane must be a literal.
#define ADD_ROW(row)                                                                \
    sums[row][0] = vmlal_laneq_s16(sums[row][0], vget_low_s16(columns), rows, row); \
    sums[row][1] = vmlal_high_laneq_s16(sums[row][1], columns, rows, row)

void mmt4d_tile(int32_t *restrict out, const int8_t *restrict lhs, const int8_t *restrict rhs, int64_t k,
                int accumulate) {
    int32x4_t sums[8][2];
    UNROLLED for (int i = 0; i < 16; i++) sums[i / 2][i % 2] = accumulate ? vld1q_s32(out + 4 * i) : vdupq_n_s32(0);
    for (; k > 0; k--, lhs += 8, rhs += 8) {
        const int16x8_t rows = vmovl_s8(vld1_s8(lhs)), columns = vmovl_s8(vld1_s8(rhs));
        ADD_ROW(0);
        ADD_ROW(1);
        ADD_ROW(2);
        ADD_ROW(3);
        ADD_ROW(4);
        ADD_ROW(5);
        ADD_ROW(6);
        ADD_ROW(7);
    }
    UNROLLED for (int i = 0; i < 16; i++) vst1q_s32(out + 4 * i, sums[i / 2][i % 2]);
}

#endif
