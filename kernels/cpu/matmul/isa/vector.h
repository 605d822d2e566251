// Vectors of VECTOR_BYTES in the dialect that GCC and clang share: operators work lane by lane, and a cast
// keeps the bits.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LANES (VECTOR_BYTES / 4)
#define LINE_BYTES 64

#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline, unused))
#define UNROLLED _Pragma("GCC unroll 32")
#define ROLLED _Pragma("GCC unroll 1")
#define CONVERT __builtin_convertvector

// Has a vector computed at this point, between the pins before and after it.
#if defined(PATH_AVX2) || defined(__AVX512F__)
#define PIN_IN_ORDER(vector) __asm__ volatile("" : "+v"(vector))
#else
#define PIN_IN_ORDER(vector)
#endif

// Keeps a running sum a running sum. Compilers otherwise reorder integer additions and run out of registers.
// Keeping the products in order too saves spills; but clang then loads packed codes anew for each of their
// fields, and only AVX-512 can make those loads part of a shift.
#if defined(PATH_AVX2) && STREAM
#define PIN(vector) __asm__("" : "+v"(vector))
#elif defined(__aarch64__)
#define PIN(vector) __asm__("" : "+w"(vector))
#else
#define PIN(vector) PIN_IN_ORDER(vector)
#endif

#define VECTOR(bytes) __attribute__((vector_size(bytes)))
typedef double Doubles VECTOR(VECTOR_BYTES);
typedef float Floats VECTOR(VECTOR_BYTES);
typedef int32_t Ints VECTOR(VECTOR_BYTES);
typedef uint32_t Words VECTOR(VECTOR_BYTES);
typedef int16_t Shorts VECTOR(VECTOR_BYTES);
typedef uint16_t UnsignedShorts VECTOR(VECTOR_BYTES);
typedef uint8_t Bytes VECTOR(VECTOR_BYTES);
// One element for each 32-bit lane.
typedef uint16_t Halves VECTOR(VECTOR_BYTES / 2);
typedef int8_t LaneBytes VECTOR(LANES);
typedef uint8_t UnsignedLaneBytes VECTOR(LANES);

// Neither needs its pointer aligned.
#define LOAD(Type, pointer)                            \
  ({                                                   \
    Type loaded;                                       \
    __builtin_memcpy(&loaded, pointer, sizeof loaded); \
    loaded;                                            \
  })
#define STORE(pointer, vector) __builtin_memcpy(pointer, (__typeof__(vector)[]){vector}, sizeof(vector))

INLINE int64_t least(int64_t x, int64_t y) { return x < y ? x : y; }
INLINE int64_t ceil_div(int64_t value, int64_t step) { return (value + step - 1) / step; }
INLINE int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

// Into L1. `bytes` is a constant.
INLINE void prefetch(const void *start, int bytes) {
  UNROLLED for (int offset = 0; offset < bytes; offset += LINE_BYTES)
    __builtin_prefetch((const char *)start + offset);
}

// One line. Compilers for x86 gather a loop's prefetches at its end, but leave this one in its place.
INLINE void prefetch_in_order(const uint8_t *line) {
#ifdef __x86_64__
  __asm__ volatile("prefetcht0 %0" : : "m"(*line));
#else
  __builtin_prefetch(line);
#endif
}

// `mask` is the result of comparing vectors.
INLINE Words choose(Ints mask, Words if_set, Words otherwise) {
  return (if_set & (Words)mask) | (otherwise & ~(Words)mask);
}
