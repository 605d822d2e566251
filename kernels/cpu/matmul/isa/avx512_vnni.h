// AVX-512 with vpdpbusd.
#pragma once

#include "avx512.h"

#define HAS_DOT_QUADS
#define QUADS_UNSIGNED_A
INLINE Words dot_quads(Words sum, Words a, Words b) {
  return (Words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}
