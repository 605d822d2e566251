// The contract of an mmt4d micro-kernel. A source is built for one case, with the macros M0, N0 and K0 (the tile)
// and one of INPUT_F32, INPUT_BF16 and INPUT_I8.
#pragma once
#include <stdint.h>

#include "export.h"

#if defined(INPUT_F32)
typedef float input_t;
typedef float output_t;
#elif defined(INPUT_BF16)
typedef uint16_t input_t;
typedef float output_t;
#else
typedef int8_t input_t;
typedef int32_t output_t;  // Sums wrap.
#endif

// Accumulators stay in registers only where every loop over them is unrolled.
#define UNROLLED _Pragma("GCC unroll 16")

// out[M0][N0] = the sum over k and K0 of lhs[k][M0][K0] * rhs[k][N0][K0], plus the old out if `accumulate`.
// k is at least 1. No pointer is aligned beyond its element.
WDSL_EXPORT void mmt4d_tile(output_t *restrict out, const input_t *restrict lhs, const input_t *restrict rhs,
                            int64_t k, int accumulate);

// A 32-bit lane's worth of narrow values, whatever their type and alignment.
static inline int32_t load_word(const void *source) {
    int32_t word;
    __builtin_memcpy(&word, source, sizeof word);
    return word;
}

// Two such lanes.
static inline double load_pair(const void *source) {
    double pair;
    __builtin_memcpy(&pair, source, sizeof pair);
    return pair;
}

// The same pointer, though the compiler cannot tell. It would otherwise merge two duplicating loads into one
// plain load and two shuffles, which take the multiplies' ports.
static inline const float *disguised(const void *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}
