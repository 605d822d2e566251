// Vectors from and to memory in any plain type. `type` is a constant, so one branch is compiled.
#pragma once

#include "isa.h"
#include "matmul.h"

INLINE int element_bytes(int type) {
  return type == TYPE_F64                        ? 8
         : type == TYPE_F32 || type == TYPE_I32  ? 4
         : type == TYPE_F16 || type == TYPE_BF16 ? 2
                                                 : 1;
}

INLINE uint8_t *address(int type, const wdsl_matrix *matrix, int64_t batch, int64_t row, int64_t column) {
  int64_t index = batch * matrix->batch_stride + row * matrix->row_stride + column * matrix->column_stride;
  return (uint8_t *)matrix->data + index * element_bytes(type);
}

// For the ragged edges, which go through a buffer so that no vector reaches past a matrix.
APART void copy_bytes(void *target, const void *source, int64_t count) {
  uint8_t *to = target;
  const uint8_t *from = source;
  ROLLED for (; count >= 8; count -= 8, to += 8, from += 8) __builtin_memcpy(to, from, 8);
  ROLLED for (; count > 0; count--) *to++ = *from++;
}

// Memory in `count` pieces.
typedef struct {
  const uint8_t *start;
  int64_t count, bytes, stride_bytes;
} Runs;

// Zeroes `target`, then copies the runs into it `stride_bytes` apart.
APART void copy_padded(uint8_t *target, int64_t target_bytes, int64_t stride_bytes, Runs runs) {
  ROLLED for (int64_t offset = 0; offset < target_bytes; offset += 16)
    STORE(target + offset, (uint8_t VECTOR(16)){0});
  ROLLED for (int64_t i = 0; i < runs.count; i++)
    copy_bytes(target + i * stride_bytes, runs.start + i * runs.stride_bytes, runs.bytes);
}

// With a 0 after its sign, its bits are those of an f16 that is 2**8 times too small. All ones is a NaN.
INLINE Floats from_e4m3(LaneBytes bytes) {
  Halves bits = CONVERT(bytes, Halves) << 7 & 0xbfff;
  return from_halves(bits | (Halves)((bits & 0x3f80) == 0x3f80)) * 256.0f;
}

INLINE Halves to_bf16(Floats values) {
  Words bits = (Words)values;
  Words rounded = bits + 0x7fff + (bits >> 16 & 1);
  return CONVERT(choose(values == values, rounded, bits | 0x400000) >> 16, Halves);
}

// LANES values.
INLINE Floats load_floats(int type, const void *source) {
  typedef double WideDoubles VECTOR(2 * VECTOR_BYTES);
  switch (type) {
    case TYPE_F64: return CONVERT(LOAD(WideDoubles, source), Floats);
    case TYPE_F16: return from_halves(LOAD(Halves, source));
    case TYPE_BF16: return (Floats)(CONVERT(LOAD(Halves, source), Words) << 16);
    case TYPE_F8_E4M3: return from_e4m3(LOAD(LaneBytes, source));
    case TYPE_F8_E5M2: return from_halves(CONVERT(LOAD(UnsignedLaneBytes, source), Halves) << 8);
    case TYPE_I8: return CONVERT(widen_i8(source), Floats);
    default: return LOAD(Floats, source);
  }
}

INLINE void store_floats(int type, void *target, Floats values) {
  typedef double WideDoubles VECTOR(2 * VECTOR_BYTES);
  switch (type) {
    case TYPE_F64: STORE(target, CONVERT(values, WideDoubles)); break;
    case TYPE_F16: STORE(target, to_halves(values)); break;
    case TYPE_BF16: STORE(target, to_bf16(values)); break;
    default: STORE(target, values);
  }
}

// LANES / 2 values.
INLINE Doubles load_doubles(int type, const void *source) {
  typedef float NarrowFloats VECTOR(VECTOR_BYTES / 2);
  if (type == TYPE_F64) return LOAD(Doubles, source);
  Words padded = {0};
  __builtin_memcpy(&padded, source, LANES / 2 * element_bytes(type));
  Floats floats = load_floats(type, &padded);
  return CONVERT(LOAD(NarrowFloats, &floats), Doubles);
}

INLINE void store_doubles(int type, void *target, Doubles values) {
  if (type == TYPE_F64) {
    STORE(target, values);
    return;
  }
  Floats floats = {0}, stored;
  UNROLLED for (int i = 0; i < LANES / 2; i++) floats[i] = (float)values[i];
  store_floats(type, &stored, floats);
  __builtin_memcpy(target, &stored, LANES / 2 * element_bytes(type));
}
