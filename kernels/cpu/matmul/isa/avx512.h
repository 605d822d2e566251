// AVX-512 F, BW, DQ and VL: 32 registers of 64 bytes.
#pragma once

#include <immintrin.h>

#define VECTOR_BYTES 64
#define REGISTERS 32
#include "vector.h"

INLINE Ints widen_i8(const void *source) { return (Ints)_mm512_cvtepi8_epi32(LOAD(__m128i, source)); }
INLINE Ints widen_u8(const void *source) { return (Ints)_mm512_cvtepu8_epi32(LOAD(__m128i, source)); }

INLINE Floats from_halves(Halves halves) { return _mm512_cvtph_ps((__m256i)halves); }
INLINE Halves to_halves(Floats values) { return (Halves)_mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT); }

INLINE Words look_up(const uint8_t table[16], Words codes) {
  return (Words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(LOAD(__m128i, table)), (__m512i)codes);
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  return sum + (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#define HAS_DOT_SMALL
INLINE Words dot_small(Words sum, Words a, Words b) {
  return (Words)_mm512_add_epi16((__m512i)sum, _mm512_maddubs_epi16((__m512i)a, (__m512i)b));
}
