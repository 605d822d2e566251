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

// A permute picks among 64 entries, and each further bit of an index picks between two results. The two
// vectors share the table's loads. Past MOST_SHORTS, a load for each index is faster.
#define HAS_LOOK_UP_SHORTS
#define MOST_SHORTS 1024
INLINE void look_up_shorts(const uint16_t *table, int count, UnsignedShorts vectors[2]) {
  // Compilers would load a longer table once, and spill it.
  if (count > 256) __asm__ volatile("" : "+r"(table));
  __m512i indexes[2], waiting[5][2];
  UNROLLED for (int v = 0; v < 2; v++) {
    indexes[v] = (__m512i)vectors[v];
    PIN(indexes[v]);
  }
  UNROLLED for (int i = 0; i < count / 64; i++) {
    const __m512i first = LOAD(__m512i, table + 64 * i), second = LOAD(__m512i, table + 64 * i + 32);
    const int merges = __builtin_ctz(i + 1);
    UNROLLED for (int v = 0; v < 2; v++) {
      __m512i found = _mm512_permutex2var_epi16(first, indexes[v], second);
      UNROLLED for (int bit = 0; bit < 4; bit++) {
        const __mmask32 set = _mm512_test_epi16_mask(indexes[v], _mm512_set1_epi16(64 << bit));
        if (bit < merges) found = _mm512_mask_blend_epi16(set, waiting[bit][v], found);
      }
      PIN(found);
      waiting[merges][v] = found;
    }
  }
  UNROLLED for (int v = 0; v < 2; v++) vectors[v] = (UnsignedShorts)waiting[__builtin_ctz(count / 64)][v];
}

INLINE Words dot_pairs(Words sum, Words a, Words b) {
  return sum + (Words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

#define HAS_DOT_SMALL
INLINE Words dot_small(Words sum, Words a, Words b) {
  return (Words)_mm512_add_epi16((__m512i)sum, _mm512_maddubs_epi16((__m512i)a, (__m512i)b));
}
