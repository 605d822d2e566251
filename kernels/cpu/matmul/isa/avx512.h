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

// One permute picks among 64 entries, and each further bit of the indexes between two results.
#define HAS_LOOK_UP_SHORTS
#define MOST_SHORTS 1024
INLINE UnsignedShorts look_up_shorts(const uint16_t *table, int count, UnsignedShorts indexes) {
  __m512i waiting[8];
  UNROLLED for (int i = 0; i < count / 64; i++) {
    const __m512i *pair = (const __m512i *)table + 2 * i;
    __m512i found = _mm512_permutex2var_epi16(pair[0], (__m512i)indexes, pair[1]);
    const int merges = __builtin_ctz(i + 1);
    UNROLLED for (int bit = 0; bit < 5; bit++) {
      if (bit >= merges) continue;
      const __mmask32 set = _mm512_test_epi16_mask((__m512i)indexes, _mm512_set1_epi16(64 << bit));
      found = _mm512_mask_blend_epi16(set, waiting[bit], found);
    }
    waiting[merges] = found;
  }
  return (UnsignedShorts)waiting[__builtin_ctz(count / 64)];
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  return sum + (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#define HAS_DOT_SMALL
INLINE Words dot_small(Words sum, Words a, Words b) {
  return (Words)_mm512_add_epi16((__m512i)sum, _mm512_maddubs_epi16((__m512i)a, (__m512i)b));
}
