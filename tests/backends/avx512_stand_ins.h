// The AVX-512 intrinsics that the matmul kernels use, a lane at a time, for an x86 that has only AVX2.
#include <stdint.h>

// Keeps clang's and GCC's own <immintrin.h> out.
#define __IMMINTRIN_H
#define _IMMINTRIN_H_INCLUDED
#define _MM_FROUND_TO_NEAREST_INT 0

#define TYPE(name, element, bytes) typedef element name __attribute__((vector_size(bytes)))
TYPE(__m128i, int8_t, 16);
TYPE(__m256i, _Float16, 32);
TYPE(__m512i, uint32_t, 64);
TYPE(__m512, float, 64);
TYPE(__m512bh, uint16_t, 64);
typedef uint32_t __mmask32;
TYPE(I8, int8_t, 64);
TYPE(U8, uint8_t, 64);
TYPE(I16, int16_t, 64);

// A function that gives `value` in each lane i of a vector of type `Lanes`.
#define INTRINSIC(Result, name, parameters, Lanes, value)                      \
  static __attribute__((noinline, unused)) Result name parameters {            \
    Lanes lanes;                                                               \
    _Pragma("GCC unroll 1")                                                    \
    for (int i = 0; i < sizeof lanes / sizeof lanes[0]; i++) lanes[i] = value; \
    return (Result)lanes;                                                      \
  }

// Of elements i and i + 1.
#define DOT(a, b, i) ((int64_t)(a)[i] * (b)[i] + (a)[i + 1] * (b)[i + 1])

static int16_t saturated(int64_t value) { return value < -32768 ? -32768 : value > 32767 ? 32767 : value; }
static float bf16(uint32_t bits) { return (union { uint32_t bits; float value; }){bits << 16}.value; }

static __attribute__((noinline, unused)) __mmask32 _mm512_test_epi16_mask(__m512i a, __m512i b) {
  __mmask32 mask = 0;
  for (int i = 0; i < 32; i++) mask |= (__mmask32)(((I16)(a & b))[i] != 0) << i;
  return mask;
}

INTRINSIC(__m512i, _mm512_cvtepi8_epi32, (__m128i a), __m512i, a[i])
INTRINSIC(__m512i, _mm512_cvtepu8_epi32, (__m128i a), __m512i, (uint8_t)a[i])
INTRINSIC(__m512, _mm512_cvtph_ps, (__m256i a), __m512, a[i])
INTRINSIC(__m256i, _mm512_cvtps_ph, (__m512 a, int rounding), __m256i, a[i])
INTRINSIC(__m512i, _mm512_broadcast_i32x4, (__m128i a), I8, a[i % 16])
INTRINSIC(__m512i, _mm512_shuffle_epi8, (__m512i a, __m512i b), I8,
          ((I8)b)[i] < 0 ? 0 : ((I8)a)[i / 16 * 16 + ((I8)b)[i] % 16])
INTRINSIC(__m512i, _mm512_set1_epi16, (int16_t a), I16, a)
INTRINSIC(__m512i, _mm512_permutex2var_epi16, (__m512i a, __m512i index, __m512i b), I16,
          ((I16)(((I16)index)[i] & 32 ? b : a))[((I16)index)[i] & 31])
INTRINSIC(__m512i, _mm512_mask_blend_epi16, (__mmask32 mask, __m512i a, __m512i b), I16,
          ((I16)(mask >> i & 1 ? b : a))[i])
INTRINSIC(__m512i, _mm512_add_epi16, (__m512i a, __m512i b), I16, ((I16)a)[i] + ((I16)b)[i])
INTRINSIC(__m512i, _mm512_madd_epi16, (__m512i a, __m512i b), __m512i, DOT((I16)a, (I16)b, 2 * i))
INTRINSIC(__m512i, _mm512_maddubs_epi16, (__m512i a, __m512i b), I16, saturated(DOT((U8)a, (I8)b, 2 * i)))
INTRINSIC(__m512i, _mm512_dpbusd_epi32, (__m512i sum, __m512i a, __m512i b), __m512i,
          sum[i] + DOT((U8)a, (I8)b, 4 * i) + DOT((U8)a, (I8)b, 4 * i + 2))
INTRINSIC(__m512, _mm512_dpbf16_ps, (__m512 sum, __m512bh a, __m512bh b), __m512,
          sum[i] + bf16(a[2 * i + 1]) * bf16(b[2 * i + 1]) + bf16(a[2 * i]) * bf16(b[2 * i]))
