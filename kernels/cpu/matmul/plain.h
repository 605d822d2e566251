// Chooses the product for plain types, and reads them as its words.
#pragma once

#include "elements.h"

// With experts, as for a few columns, integers are widened, so that none needs a correction.
#if defined(MUL_F64)
#define PRODUCT PRODUCT_F64
#elif defined(MUL_I8) && defined(HAS_DOT_QUADS) && !defined(NO_BIASES) && !ROUTED
#define PRODUCT PRODUCT_QUADS
#elif defined(MUL_I8)
#define PRODUCT PRODUCT_PAIRS
#elif defined(MUL_BF16) && defined(HAS_DOT_BF16)
#define PRODUCT PRODUCT_BF16
#else
#define PRODUCT PRODUCT_F32
#endif
#include "tasks.h"

// The values in a vector of words along k.
#define VECTOR_VALUES (WORD_LANES * WORD_VALUES)

// dot_quads takes bytes of one signedness on each side. Flipping the top bit of the other kind gives it
// values that are too small by a bias of 128 or -128.
#if PRODUCT != PRODUCT_QUADS
#define A_BIAS 0
#elif defined(QUADS_UNSIGNED_A)
#define A_BIAS (A_TYPE == TYPE_I8 ? -128 : 0)
#else
#define A_BIAS (A_TYPE == TYPE_U8 ? 128 : 0)
#endif
#define B_BIAS (PRODUCT == PRODUCT_QUADS && B_TYPE == TYPE_U8 ? 128 : 0)

// WORD_LANES consecutive words of one row or column.
INLINE Lanes words_along(int type, const uint8_t *source) {
#if PRODUCT == PRODUCT_F64
  return (Lanes)load_doubles(type, source);
#elif PRODUCT == PRODUCT_F32
  return (Lanes)load_floats(type, source);
#elif PRODUCT == PRODUCT_PAIRS
  typedef int8_t Signed VECTOR(VECTOR_BYTES / 2);
  typedef uint8_t Unsigned VECTOR(VECTOR_BYTES / 2);
  return (Lanes)(type == TYPE_I8 ? CONVERT(LOAD(Signed, source), Shorts)
                                 : CONVERT(LOAD(Unsigned, source), Shorts));
#else
  return LOAD(Lanes, source);
#endif
}

// One word of each of WORD_LANES rows or columns that lie side by side. The next k is `stride_bytes` on.
INLINE Lanes words_across(int type, const uint8_t *source, int64_t stride_bytes) {
#if WORD_VALUES == 1
  return words_along(type, source);
#else
  const int bits = 32 / WORD_VALUES;
  Words words = {0};
  UNROLLED for (int i = 0; i < WORD_VALUES; i++, source += stride_bytes) {
    Words values = type == TYPE_BF16                 ? CONVERT(LOAD(Halves, source), Words)
                   : type == TYPE_I8 && bits == 16 ? (Words)widen_i8(source) & 0xffff
                                                     : (Words)widen_u8(source);
    words |= values << (i * bits);
  }
  return words;
#endif
}
