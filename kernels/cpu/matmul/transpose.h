// Transposes a square of WORD_LANES vectors in registers.
#pragma once

#include "tile.h"

#define LANES_2(f, size, i) f(size, i), f(size, i + 1)
#define LANES_4(f, size, i) LANES_2(f, size, i), LANES_2(f, size, i + 2)
#define LANES_8(f, size, i) LANES_4(f, size, i), LANES_4(f, size, i + 4)
#if WORD_LANES == 2
#define EACH_LANE(f, size) LANES_2(f, size, 0)
#elif WORD_LANES == 4
#define EACH_LANE(f, size) LANES_4(f, size, 0)
#elif WORD_LANES == 8
#define EACH_LANE(f, size) LANES_8(f, size, 0)
#else
#define EACH_LANE(f, size) LANES_8(f, size, 0), LANES_8(f, size, 8)
#endif

#ifdef __clang__
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (Lanes){__VA_ARGS__})
#endif

// Where lane i of the upper and of the lower row comes from. Lanes of the lower count from WORD_LANES.
#define UPPER(size, i) ((i) & (size) ? (i) - (size) + WORD_LANES : (i))
#define LOWER(size, i) ((i) & (size) ? (i) + WORD_LANES : (i) + (size))

// Within each square of twice the size, swaps the two squares of this size that are off the diagonal.
#define SWAP_SQUARES(rows, size)                                    \
  UNROLLED for (int i = 0; i < WORD_LANES; i++) {                   \
    if (i & size) continue;                                         \
    Lanes upper = rows[i], lower = rows[i + size];                  \
    rows[i] = SHUFFLE(upper, lower, EACH_LANE(UPPER, size));        \
    rows[i + size] = SHUFFLE(upper, lower, EACH_LANE(LOWER, size)); \
  }

INLINE void transpose(Lanes rows[WORD_LANES]) {
#if WORD_LANES > 8
  SWAP_SQUARES(rows, 8)
#endif
#if WORD_LANES > 4
  SWAP_SQUARES(rows, 4)
#endif
#if WORD_LANES > 2
  SWAP_SQUARES(rows, 2)
#endif
  SWAP_SQUARES(rows, 1)
}
