// The CPU's ceilings: multiplies from registers, and reads from memory. Built with all of the CPU's features.
// Each function does some work, goes on until `stop` is set, and returns its operations or bytes.
#include <stdint.h>

#include "export.h"

// CHAINS independent sums hide any unit's latency and leave a few registers for the operands.
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, CHAINS = 24 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#elif defined(__aarch64__)
enum { VECTOR_BYTES = 16, CHAINS = 24 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 12 };
#endif
enum { STEPS = 1024, LINE_BYTES = 64 };

typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

#define UNROLLED _Pragma("GCC unroll 24")

// `next` is a sum's next value, from `sum`, `a` and `b`. All start as ones read from a volatile, which no compiler
// can fold, and which keep floats away from infinities and subnormals.
#define UNIT(name, type, multiplies, next)                                   \
    WDSL_EXPORT int64_t name(const volatile int64_t *stop) {                 \
        volatile type unknown = (type){0} + 1;                               \
        type sums[CHAINS], a = unknown, b = unknown;                         \
        UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = unknown;         \
        int64_t steps = 0;                                                   \
        for (; !steps || !*stop; steps += STEPS)                             \
            _Pragma("GCC unroll 2") for (int step = 0; step < STEPS; step++) \
                UNROLLED for (int i = 0; i < CHAINS; i++) {                  \
                    const type sum = sums[i];                                \
                    CONCEAL(a);                                              \
                    sums[i] = (type)(next);                                  \
                }                                                            \
        UNROLLED for (int i = 0; i < CHAINS; i++) unknown = sums[i];         \
        return 2 * (multiplies) * CHAINS * steps;                            \
    }

// Makes the compiler think that a register has changed, or it would multiply once for all the sums.
#if defined(__x86_64__)
#define CONCEAL(value) __asm__ volatile("" : "+v"(value))
#elif defined(__aarch64__)
#define CONCEAL(value) __asm__ volatile("" : "+w"(value))
#else
#define CONCEAL(value) __asm__ volatile("" : "+m"(value))
#endif

UNIT(f64_multiply_add, doubles, VECTOR_BYTES / 8, sum + a * b)
UNIT(f32_multiply_add, floats, VECTOR_BYTES / 4, sum + a * b)

// Without VNNI the sums are 16 bits wide: a kernel for narrow weights may widen them as seldom as it likes.
#if defined(__AVX2__)
#include <immintrin.h>
#endif
#if defined(__AVX512VNNI__)
UNIT(i8_dot, words, 64, _mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b))
#elif defined(__AVX512BW__)
UNIT(i8_multiply_add, shorts, 64, sum + (shorts)_mm512_maddubs_epi16((__m512i)a, (__m512i)b))
#elif defined(__AVX2__)
UNIT(i8_multiply_add, shorts, 32, sum + (shorts)_mm256_maddubs_epi16((__m256i)a, (__m256i)b))
#elif defined(__aarch64__)
#include <arm_neon.h>
UNIT(i8_multiply_add, shorts, 8, vmlal_s8((int16x8_t)sum, vget_low_s8((int8x16_t)a), vget_low_s8((int8x16_t)b)))
#endif
#if defined(__AVX512BF16__)
UNIT(bf16_dot, floats, 32, _mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b))
#endif
#if defined(__ARM_FEATURE_DOTPROD)
UNIT(i8_dot, words, 16, vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b))
#endif
#if defined(__ARM_FEATURE_MATMUL_INT8)
UNIT(i8_matrix, words, 32, vmmlaq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b))
#endif

// Reads `data` over and over as so many interleaved streams, prefetching `ahead_bytes` if that is not 0: CPUs differ
// in which way gets the most from memory. `data` starts on a cache line.
WDSL_EXPORT int64_t read_memory(const volatile int64_t *stop, const char *data, int64_t bytes, int64_t streams,
                                int64_t ahead_bytes) {
    enum { VISIT_BYTES = 2 * LINE_BYTES };
    // An odd number of lines apart, so that the streams do not meet in one set of a cache.
    const int64_t length = (bytes / streams - LINE_BYTES) / VISIT_BYTES * VISIT_BYTES, stride = length + LINE_BYTES;
    words seen = {0};
    int64_t done = 0;
    // Only whole passes: one that ended early would leave the next call's first bytes in the cache.
    for (; !done || !*stop; done += streams * length)
        for (int64_t at = 0; at < length; at += VISIT_BYTES)
            for (int64_t stream = 0; stream < streams; stream++)
                UNROLLED for (int i = 0; i < VISIT_BYTES; i += VECTOR_BYTES) {
                    const char *place = data + stream * stride + at + i;
                    if (ahead_bytes && i % LINE_BYTES == 0) __builtin_prefetch(place + ahead_bytes);
                    seen |= *(const words *)place;
                }
    volatile words kept = seen;
    (void)kept;
    return done;
}
