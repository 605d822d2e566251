// Plain C for any tile and type: what the compiler makes of the definition, with no feature turned on.
#include "tile.h"

#if defined(INPUT_I8)
typedef uint32_t sum_t;  // Unsigned, so that wrapping is defined.
static inline sum_t product(input_t a, input_t b) { return (sum_t)(a * b); }
#elif defined(INPUT_BF16)
typedef float sum_t;
static inline float widen(input_t value) {
    union {
        uint32_t bits;
        float number;
    } wide = {(uint32_t)value << 16};
    return wide.number;
}
static inline sum_t product(input_t a, input_t b) { return widen(a) * widen(b); }
#else
typedef float sum_t;
static inline sum_t product(input_t a, input_t b) { return a * b; }
#endif

// The tile goes a block at a time, small enough that its sums stay in any CPU's registers.
enum {
    ROWS = M0 % 4 == 0 ? 4 : M0 % 2 == 0 ? 2 : 1,
    COLUMNS = N0 % 8 == 0 ? 8 : N0 % 4 == 0 ? 4 : N0 % 2 == 0 ? 2 : 1,
};

static inline void block(output_t *out, const input_t *lhs, const input_t *rhs, int64_t k, int accumulate) {
    sum_t sums[ROWS][COLUMNS];
    UNROLLED for (int row = 0; row < ROWS; row++)
        UNROLLED for (int column = 0; column < COLUMNS; column++)
            sums[row][column] = accumulate ? (sum_t)out[row * N0 + column] : 0;
    for (; k > 0; k--, lhs += (int64_t)M0 * K0, rhs += (int64_t)N0 * K0)
        for (int i = 0; i < K0; i++)
            UNROLLED for (int row = 0; row < ROWS; row++)
                UNROLLED for (int column = 0; column < COLUMNS; column++)
                    sums[row][column] += product(lhs[row * K0 + i], rhs[column * K0 + i]);
    UNROLLED for (int row = 0; row < ROWS; row++)
        UNROLLED for (int column = 0; column < COLUMNS; column++) out[row * N0 + column] = (output_t)sums[row][column];
}

void mmt4d_tile(output_t *restrict out, const input_t *restrict lhs, const input_t *restrict rhs, int64_t k,
                int accumulate) {
    for (int64_t row = 0; row < M0; row += ROWS)
        for (int64_t column = 0; column < N0; column += COLUMNS)
            block(out + row * N0 + column, lhs + row * K0, rhs + column * K0, k, accumulate);
}
