// AVX2 with FMA and F16C: 16 registers of 32 bytes.
#pragma once

#include <immintrin.h>

#define VECTOR_BYTES 32
#define REGISTERS 16
#include "vector.h"

INLINE Ints widen_i8(const void *source) { return (Ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64(source)); }
INLINE Ints widen_u8(const void *source) { return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64(source)); }

INLINE Floats from_halves(Halves halves) { return _mm256_cvtph_ps((__m128i)halves); }
INLINE Halves to_halves(Floats values) { return (Halves)_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT); }

INLINE Words look_up(const uint8_t table[16], Words codes) {
  return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(LOAD(__m128i, table)), (__m256i)codes);
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  return sum + (Words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

#define HAS_SIGNED_PAIRS
INLINE Words signed_pairs(Words x, Words y) {
  return (Words)_mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)x), _mm256_sign_epi8((__m256i)y, (__m256i)x));
}

#define HAS_DOT_SMALL
INLINE Words dot_small(Words sum, Words a, Words b) {
  return (Words)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)a, (__m256i)b));
}
