// The register tile: TILE_M rows, a lane each, by TILE_N columns.
//
// Operands come in words. A word holds WORD_VALUES consecutive k of one row or column, in the form that the
// instruction of PRODUCT takes. A step multiplies vectors of A's words by one broadcast word a column.
#pragma once

#include "elements.h"

// The includer sets PRODUCT to one of these.
#define PRODUCT_F64 1
#define PRODUCT_F32 2
#define PRODUCT_BF16 3
#define PRODUCT_PAIRS 4
#define PRODUCT_SMALL 5
#define PRODUCT_QUADS 6
#define PRODUCT_SIGNED 7  // blocks.c has its steps.

#if PRODUCT == PRODUCT_F64
typedef uint64_t Word;
typedef Doubles Sums;
#define WORD_LANES (LANES / 2)
#else
typedef uint32_t Word;
#define WORD_LANES LANES
#if PRODUCT <= PRODUCT_BF16
typedef Floats Sums;
#else
typedef Words Sums;
#endif
#endif

typedef Word Lanes VECTOR(VECTOR_BYTES);

#define WORD_VALUES (PRODUCT <= PRODUCT_F32 ? 1 : PRODUCT <= PRODUCT_PAIRS ? 2 : 4)
#define TILE_VECTORS (TILE_M / WORD_LANES)
_Static_assert(TILE_M % WORD_LANES == 0, "tile_m must be a whole number of vectors");

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
// `width` is a constant wherever a function that takes one is inlined.
#define EACH_COLUMN(column, width) UNROLLED for (int column = 0; column < (width); column++)
#define EACH_SUM(column, v, width) \
  EACH_COLUMN(column, width)       \
    EACH_VECTOR(v)

// B is packed in panels of PANEL_N columns. With experts a tile may have any columns, so each is a panel.
#ifndef ROUTED
#define ROUTED 0
#endif
#define PANEL_N (ROUTED ? 1 : TILE_N)
#define TILE_PANELS (TILE_N / PANEL_N)
#define EACH_PANEL(i) UNROLLED for (int i = 0; i < TILE_PANELS; i++)
#define PANEL_OF(column) ((column) / PANEL_N)
#define IN_PANEL(column) ((column) % PANEL_N)

// A tile's part of B. Panels past its width repeat the last one.
typedef struct {
  const void *panels[TILE_PANELS];
  int width;
} Columns;

#ifndef TAIL_N
#define TAIL_N 0
#endif

// Calls `function(width, ...)` with a constant that is at least `width`.
// Without experts it is TAIL_N or `most`.
#define AT_WIDTH(constant, most, width, function, ...)                                        \
  if (constant > 0 && constant < (most) && constant % STEP_WORDS == 0 && (width) <= constant) \
    function(constant, __VA_ARGS__);                                                          \
  else
#if ROUTED
#define BY_WIDTH(most, width, function, ...)      \
  AT_WIDTH(1, most, width, function, __VA_ARGS__) \
  AT_WIDTH(2, most, width, function, __VA_ARGS__) \
  AT_WIDTH(3, most, width, function, __VA_ARGS__) \
  AT_WIDTH(4, most, width, function, __VA_ARGS__) \
  AT_WIDTH(6, most, width, function, __VA_ARGS__) \
  function(most, __VA_ARGS__)
#else
#define BY_WIDTH(most, width, function, ...)           \
  AT_WIDTH(TAIL_N, most, width, function, __VA_ARGS__) \
  function(most, __VA_ARGS__)
#endif

INLINE Lanes broadcast(Word word) { return (Lanes){0} + word; }

INLINE Sums add_products(Sums sums, Lanes a, Lanes b) {
#if PRODUCT <= PRODUCT_F32
  return sums + (Sums)a * (Sums)b;
#elif PRODUCT == PRODUCT_BF16
  return dot_bf16(sums, a, b);
#else
#if PRODUCT == PRODUCT_PAIRS
  sums = dot_pairs(sums, a, b);
#elif PRODUCT == PRODUCT_SMALL
  sums = dot_small(sums, a, b);
#elif PRODUCT == PRODUCT_QUADS
  sums = dot_quads(sums, a, b);
#endif
  PIN(sums);
  return sums;
#endif
}

// `step` adds STEP_WORDS words of k to every sum. It takes A's vectors as `interleave` leaves them. A
// column's words are in its panel at [first + IN_PANEL(column) * stride], where those are constants.
#if PRODUCT == PRODUCT_QUADS && defined(HAS_DOT_OCTETS)
#define STEP_WORDS 2
_Static_assert(TILE_N % 2 == 0, "smmla takes columns in pairs");

// From one word of four lines in each vector to two words of two lines.
INLINE void interleave(Lanes words[2]) {
  const Lanes upper = vzip1q_u32(words[0], words[1]), lower = vzip2q_u32(words[0], words[1]);
  words[0] = upper, words[1] = lower;
}

// A step's words of an even column and of the next.
INLINE Words pair_of(const Word *const b[TILE_PANELS], int column, int first, int stride) {
  if (PANEL_N > 1) return LOAD(Words, b[0] + first + column * stride);
  return vcombine_u32(vld1_u32(b[PANEL_OF(column)] + first), vld1_u32(b[PANEL_OF(column + 1)] + first));
}

// Until `settle`, an even column and the next share their sums: the first has rows 0 and 1 of both, and the
// second rows 2 and 3.
INLINE void step(int width, Sums sums[TILE_N][TILE_VECTORS], Lanes a[TILE_VECTORS][2],
                 const Word *const b[TILE_PANELS], int first, int stride) {
  EACH_SUM(column, v, width)
    sums[column][v] = dot_octets(sums[column][v], pair_of(b, column & ~1, first, stride), a[v][column % 2]);
}

INLINE void settle(int width, Sums sums[TILE_N][TILE_VECTORS]) {
  EACH_SUM(column, v, width) {
    if (column % 2 == 0) continue;
    uint64x2_t upper = (uint64x2_t)sums[column - 1][v], lower = (uint64x2_t)sums[column][v];
    sums[column - 1][v] = (Sums)vzip1q_u64(upper, lower);
    sums[column][v] = (Sums)vzip2q_u64(upper, lower);
  }
}

#else
#define STEP_WORDS 1

INLINE void interleave(Lanes words[1]) {}

INLINE void step(int width, Sums sums[TILE_N][TILE_VECTORS], Lanes a[TILE_VECTORS][1],
                 const Word *const b[TILE_PANELS], int first, int stride) {
  EACH_COLUMN(column, width) {
    const Word *panel = b[PANEL_OF(column)];
    const int index = first + IN_PANEL(column) * stride;
#ifdef __aarch64__
    // Arm multiplies by one lane of a register, so a load serves several columns.
    const Lanes words = broadcast(LOAD(Lanes, panel + index - index % WORD_LANES)[index % WORD_LANES]);
#else
    const Lanes words = broadcast(panel[index]);
#endif
#if PRODUCT == PRODUCT_PAIRS || PRODUCT == PRODUCT_SMALL
    // These take a multiply and an add. With a column's multiplies first, compilers spill nothing.
    Words products[TILE_VECTORS];
    EACH_VECTOR(v) products[v] = add_products((Words){0}, a[v][0], words);
    EACH_VECTOR(v) {
      if (PRODUCT == PRODUCT_PAIRS) sums[column][v] += products[v];
      else sums[column][v] = (Words)((UnsignedShorts)sums[column][v] + (UnsignedShorts)products[v]);
      PIN(sums[column][v]);
    }
#else
    EACH_VECTOR(v) sums[column][v] = add_products(sums[column][v], a[v][0], words);
#endif
  }
}

INLINE void settle(int width, Sums sums[TILE_N][TILE_VECTORS]) {}
#endif

// A tile's sums over all of k so far, in memory.
#ifdef CODE_BITS
typedef Floats Totals;
#else
typedef Sums Totals;
#endif

typedef struct {
  Totals at[TILE_N][TILE_VECTORS];
} Tile;
