// 64-bit Arm's baseline: 32 registers of 16 bytes.
#pragma once

#include <arm_neon.h>

#include "matmul.h"

#define VECTOR_BYTES 16
#define REGISTERS 32
#include "vector.h"

INLINE Ints widen_i8(const void *source) { return CONVERT(LOAD(LaneBytes, source), Ints); }
INLINE Ints widen_u8(const void *source) { return CONVERT(LOAD(UnsignedLaneBytes, source), Ints); }

INLINE Floats from_halves(Halves halves) { return (Floats)vcvt_f32_f16((float16x4_t)halves); }
INLINE Halves to_halves(Floats values) { return (Halves)vcvt_f16_f32((float32x4_t)values); }

INLINE Words look_up(const uint8_t table[16], Words codes) {
  return (Words)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)codes);
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
  return sum + (Words)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

#ifndef HAS_DOT_QUADS
#define HAS_DOT_QUADS
INLINE Words dot_quads(Words sum, Words a, Words b) {
  int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
  int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(y)), high = vmull_high_s8(x, y);
#if A_TYPE == TYPE_BLOCKS
  // Quantized activations are never -128, so two products fit an int16.
  return (Words)vpadalq_s16((int32x4_t)sum, vpaddq_s16(low, high));
#else
  return sum + (Words)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
#endif
}
#endif
