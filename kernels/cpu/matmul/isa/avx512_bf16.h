// AVX-512 with vdpbf16ps, which takes subnormal inputs and results as zero.
#pragma once

#include "avx512_vnni.h"

#define HAS_DOT_BF16
INLINE Floats dot_bf16(Floats sum, Words a, Words b) {
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
