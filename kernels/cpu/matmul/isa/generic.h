// Any CPU: no intrinsics. The compiler uses what the architecture's baseline has.
#pragma once

#define VECTOR_BYTES 16
#define REGISTERS 16
#include "vector.h"

INLINE Ints widen_i8(const void *source) { return CONVERT(LOAD(LaneBytes, source), Ints); }
INLINE Ints widen_u8(const void *source) { return CONVERT(LOAD(UnsignedLaneBytes, source), Ints); }

INLINE Floats from_halves(Halves halves) {
  Words bits = CONVERT(halves, Words);
  Ints magnitude = (Ints)(bits & 0x7fff);
  Words normal = ((Words)magnitude << 13) + ((127 - 15) << 23);
  Words subnormal = (Words)(CONVERT(magnitude, Floats) * 0x1p-24f);
  Words special = (Words)(magnitude >= 0x7c00) & 0x7f800000;
  return (Floats)(choose(magnitude < 0x400, subnormal, normal) | special | (bits & 0x8000) << 16);
}

INLINE Halves to_halves(Floats values) {
  Words magnitude = (Words)values & 0x7fffffff;
  Words normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // The floats from 0.5 up are 2**-24 apart, as f16's subnormals are.
  Words subnormal = (Words)((Floats)magnitude + 0.5f) - 0x3f000000;
  Words special = 0x7c00 | ((Words)(values != values) & 0x200);
  Words finite = choose((Floats)magnitude < 0x1p-14f, subnormal, normal);
  return CONVERT(choose((Floats)magnitude < 0x1p16f, finite, special) | ((Words)values >> 16 & 0x8000),
                 Halves);
}

INLINE Words look_up(const uint8_t table[16], Words codes) {
  Bytes entries = (Bytes)codes;
  ROLLED for (int i = 0; i < VECTOR_BYTES; i++) entries[i] = table[entries[i]];
  return (Words)entries;
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  typedef int32_t Products VECTOR(2 * VECTOR_BYTES);
  Products products = CONVERT((Shorts)a, Products) * CONVERT((Shorts)b, Products);
  Words even, odd;
  UNROLLED for (int i = 0; i < LANES; i++) even[i] = products[2 * i], odd[i] = products[2 * i + 1];
  return sum + (even + odd);
}
