// Quantizes B for a block format: each 256 values of a column become integers up to 127 times their largest
// magnitude over 127. A panel is Activations[blocks of k]; past the edges of the matrix it holds zeros.
#pragma once

#include "coding.h"

typedef struct {
  Word words[PANEL_N * GROUP_WORDS];
  Word starts[LEVEL_BIAS ? GROUP_RUNS : 0][PANEL_N];  // What a run's sums start from.
  float sums[HAS_OFFSETS ? GROUP_SUBS : 0][PANEL_N];  // Of a sub-block's integers.
} ActivationGroup;

typedef struct {
  ActivationGroup groups[ACTIVATION_GROUPS];
  int16_t sums[PANEL_N][HAS_MIN && INTEGER_SCALES ? BLOCK_SUBS : 0];  // In place of the groups'.
  float scales[PANEL_N];
} Activations;

// A column's words are together, except that smmla wants a step's. As int16 pairs, the words of the quads'
// even values come before those of their odd ones.
INLINE int word_place(int word, int column) {
  if (STEP_WORDS == 2) return word * PANEL_N + column * 2;
  return column * GROUP_WORDS + (WORD_VALUES == 4 ? word : word % 2 * 8 + word / 2);
}

INLINE int64_t b_panel_bytes(int64_t depth) {
  return ceil_div(depth, ACTIVATION_VALUES) * sizeof(Activations);
}

// Returns the scale. Magnitudes are compared as integers, so that a NaN wins and reaches the output.
INLINE float quantize(const uint8_t *source, int8_t integers[ACTIVATION_VALUES]) {
  const int vector_bytes = LANES * element_bytes(B_TYPE);
  Ints largest[2] = {0};
  ROLLED for (int i = 0; i < ACTIVATION_VALUES / LANES; i += 2)
    UNROLLED for (int half = 0; half < 2; half++) {
      Ints magnitudes = (Ints)load_floats(B_TYPE, source + (i + half) * vector_bytes) & 0x7fffffff;
      largest[half] = (Ints)choose(magnitudes > largest[half], (Words)magnitudes, (Words)largest[half]);
    }
  Ints both = (Ints)choose(largest[0] > largest[1], (Words)largest[0], (Words)largest[1]);
  int32_t bits = 0;
  UNROLLED for (int i = 0; i < LANES; i++) bits = both[i] > bits ? both[i] : bits;
  const float magnitude = LOAD(float, &bits), inverse = magnitude > 0x1p-120f ? 127 / magnitude : 0;

  // Adding 1.5 * 2**23 rounds to the nearest integer and leaves it in the low bits.
  _Pragma("GCC unroll 4") for (int i = 0; i < ACTIVATION_VALUES / LANES; i++) {
    Floats rounded = load_floats(B_TYPE, source + i * vector_bytes) * inverse + 0x1.8p23f;
    STORE(integers + i * LANES, CONVERT((Ints)rounded, LaneBytes));
  }
  return magnitude / 127;
}

// 16 integers, and their even and odd ones as int16.
typedef int16_t Sixteen VECTOR(16);
typedef uint16_t UnsignedSixteen VECTOR(16);
INLINE Sixteen evens_of(Sixteen bytes) { return (Sixteen)((UnsignedSixteen)bytes << 8) >> 8; }
INLINE Sixteen odds_of(Sixteen bytes) { return bytes >> 8; }

// The sums of the first two and of the last two values of the quads, as dot_small would have them.
typedef int16_t HalfSums VECTOR(4);

INLINE HalfSums half_sums(const int8_t *integers, int values) {
  Sixteen pairs = {0};
  UNROLLED for (int i = 0; i < values; i += 16) {
    Sixteen bytes = {0};
    __builtin_memcpy(&bytes, integers + i, values < 16 ? 8 : 16);
    pairs += evens_of(bytes) + odds_of(bytes);
  }
  pairs += (Sixteen){pairs[4], pairs[5], pairs[6], pairs[7], pairs[0], pairs[1], pairs[2], pairs[3]};
  pairs += (Sixteen){pairs[2], pairs[3], pairs[0], pairs[1], pairs[6], pairs[7], pairs[4], pairs[5]};
  return LOAD(HalfSums, &pairs);
}

// Into the order of a codebook's quads: of each 16 values, two of the first half and then two of the second.
INLINE void reorder(int8_t integers[ACTIVATION_VALUES]) {
  ROLLED for (int i = 0; i < ACTIVATION_VALUES; i += 16) {
    const Sixteen twos = LOAD(Sixteen, integers + i);
    STORE(integers + i, ((Sixteen){twos[0], twos[4], twos[1], twos[5], twos[2], twos[6], twos[3], twos[7]}));
  }
}

INLINE void fill_group(Activations *block, int g, int column, const int8_t *integers) {
  ActivationGroup *group = &block->groups[g];
#if WORD_VALUES == 4
  const int together = STEP_WORDS == 2 ? 2 : GROUP_WORDS;
  UNROLLED for (int word = 0; word < GROUP_WORDS; word += together)
    __builtin_memcpy(&group->words[word_place(word, column)], integers + 4 * word, 4 * together);
#else
  UNROLLED for (int half = 0; half < 2; half++) {
    Sixteen bytes = LOAD(Sixteen, integers + 16 * half);
    STORE(&group->words[word_place(8 * half, column)], evens_of(bytes));
    STORE(&group->words[word_place(8 * half + 1, column)], odds_of(bytes));
  }
#endif
#if LEVEL_BIAS
  UNROLLED for (int run = 0; run < GROUP_RUNS; run++) {
    HalfSums halves = half_sums(integers + run * RUN_VALUES, RUN_VALUES);
    Word first = -LEVEL_BIAS * halves[0], second = -LEVEL_BIAS * halves[1];
    group->starts[run][column] = PRODUCT == PRODUCT_SMALL ? (first & 0xffff) | second << 16 : first + second;
  }
#endif
#if HAS_MIN
  UNROLLED for (int sub = 0; sub < GROUP_SUBS; sub++) {
    HalfSums halves = half_sums(integers + sub * SUB_VALUES, SUB_VALUES);
    if (HAS_OFFSETS) group->sums[sub][column] = halves[0] + halves[1];
    else block->sums[column][g * GROUP_SUBS + sub] = halves[0] + halves[1];
  }
#endif
}

APART void pack_b(const wdsl_matmul *p, Place columns, void *panel) {
  const int bytes = element_bytes(B_TYPE);
  ROLLED for (int column = 0; column < PANEL_N; column++) {
    Activations *block = panel;
    ROLLED for (int64_t k = 0; k < columns.depth; k += ACTIVATION_VALUES, block++) {
      const uint8_t *source = address(B_TYPE, &p->b, columns.batch, columns.k + k, columns.line + column);
      const int64_t values = columns.line + column < p->b_columns ? columns.depth - k : 0;
      // A column's part is too short for the hardware's prefetcher, so the next one is asked for.
      if (columns.line + column + 1 < p->b_columns)
        prefetch(source + p->b.column_stride * bytes, ACTIVATION_VALUES * bytes);
      uint8_t edge[ACTIVATION_VALUES * sizeof(double)];
      if (values < ACTIVATION_VALUES) {
        copy_padded(edge, ACTIVATION_VALUES * bytes, 0, (Runs){source, 1, values * bytes});
        source = edge;
      }
      int8_t integers[ACTIVATION_VALUES];
      block->scales[column] = quantize(source, integers);
#ifdef CODEBOOK
      reorder(integers);
#endif
      ROLLED for (int g = 0; g < ACTIVATION_GROUPS; g++)
        fill_group(block, g, column, integers + g * GROUP_VALUES);
    }
  }
}
