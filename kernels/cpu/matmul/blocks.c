// Every coded block format, by activations quantized to int8.
//
// A run of levels times activations is summed as integers, converted, and scaled by its sub-block's factor
// into a partial sum. The activations' scale comes in only once in 256 values.
//
// With STREAM the codes are unpacked in registers as they come from memory, which suits a few columns.
// Without, a panel is unpacked into L1 once for all the columns.
#include "activations.h"
#include "weights.h"

// How far prefetching runs ahead in streamed weights, and in the activations.
#ifndef AHEAD_BYTES
#define AHEAD_BYTES 2048
#endif
#define GROUPS_AHEAD 3

#if STREAM
typedef struct {
  const Block *block;
  const Group *group;
} Weights;

INLINE Words words_of(Weights w, int word, int v) { return level_words(w.group, word, v); }
INLINE Floats scale_of(Weights w, int sub, int v) { return sub_scale(w.block, w.group, sub, v); }
#if HAS_MIN
INLINE Floats offset_of(Weights w, int sub, int v) { return sub_offset(w.block, w.group, sub, v); }
#endif

// Group `g` of the activation block that starts at `k` in the panel.
INLINE Weights weights_at(const void *panel, int64_t k, int g) {
  const Block *block = (const Block *)panel + k / BLOCK_VALUES + (BLOCK_GROUPS == ACTIVATION_GROUPS ? 0 : g / BLOCK_GROUPS);
  const Group *group = &block->groups[BLOCK_GROUPS == ACTIVATION_GROUPS ? g : g % BLOCK_GROUPS];
  prefetch((const uint8_t *)group + AHEAD_BYTES, sizeof(Block) / BLOCK_GROUPS);
  return (Weights){block, group};
}

INLINE int64_t a_panel_bytes(int64_t depth) { return 0; }
INLINE void pack_a(const wdsl_matmul *p, Place rows, void *panel) {}

#else
typedef struct {
  Words words[GROUP_WORDS][TILE_VECTORS];
  Floats scales[GROUP_SUBS][TILE_VECTORS];
  Floats offsets[HAS_MIN ? GROUP_SUBS : 0][TILE_VECTORS];
} Unpacked;
typedef const Unpacked *Weights;

INLINE Words words_of(Weights w, int word, int v) { return w->words[word][v]; }
INLINE Floats scale_of(Weights w, int sub, int v) { return w->scales[sub][v]; }
#if HAS_MIN
INLINE Floats offset_of(Weights w, int sub, int v) { return w->offsets[sub][v]; }
#endif

INLINE Weights weights_at(const void *panel, int64_t k, int g) { return (Weights)panel + k / GROUP_VALUES + g; }

INLINE int64_t a_panel_bytes(int64_t depth) { return depth / GROUP_VALUES * sizeof(Unpacked); }

APART void pack_a(const wdsl_matmul *p, Place rows, void *panel) {
  const Block *blocks = blocks_at(p, rows);
  ROLLED for (uint64_t g = 0; g < rows.depth / GROUP_VALUES; g++) {
    const Block *block = &blocks[g / BLOCK_GROUPS];
    const Group *group = &block->groups[g % BLOCK_GROUPS];
    Unpacked *restrict target = (Unpacked *)panel + g;
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
      UNROLLED for (int word = 0; word < GROUP_WORDS; word++) target->words[word][v] = level_words(group, word, v);
      UNROLLED for (int sub = 0; sub < GROUP_SUBS; sub++) {
        target->scales[sub][v] = sub_scale(block, group, sub, v);
#if HAS_MIN
        target->offsets[sub][v] = sub_offset(block, group, sub, v);
#endif
      }
    }
  }
}
#endif

INLINE Runs a_source(const wdsl_matmul *p, Place rows) {
  return (Runs){(const uint8_t *)blocks_at(p, rows), 1, rows.depth / BLOCK_VALUES * sizeof(Block)};
}

INLINE void add_run(Tile *partial, Weights weights, const ActivationGroup *b, int run) {
  Sums sums[TILE_N][TILE_VECTORS];
#if LEVEL_BIAS
  EACH_SUM(column, v) sums[column][v] = broadcast(b->starts[run][column]);
#else
  EACH_SUM(column, v) sums[column][v] = (Sums){0};
#endif
  UNROLLED for (int word = run * RUN_WORDS; word < (run + 1) * RUN_WORDS; word += STEP_WORDS) {
    Words a[STEP_WORDS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < STEP_WORDS; i++)
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) a[i][v] = words_of(weights, word + i, v);
    step(sums, a, (const Word *)b->words + word_place(word), 1, GROUP_WORDS);
  }
  settle(sums);

  const int sub = run * RUN_VALUES / SUB_VALUES;
  UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
    const Floats scale = scale_of(weights, sub, v);
#if HAS_MIN
    const Floats offset = offset_of(weights, sub, v);
#endif
    UNROLLED for (int column = 0; column < TILE_N; column++) {
      Words sum = sums[column][v];
      if (PRODUCT == PRODUCT_SMALL) sum = dot_pairs((Words){0}, sum, broadcast(0x00010001));
      Floats total = partial->at[column][v] + CONVERT((Ints)sum, Floats) * scale;
#if HAS_MIN
      if (run * RUN_VALUES % SUB_VALUES == 0) total -= offset * b->sums[sub][column];
#endif
      partial->at[column][v] = total;
    }
  }
}

APART void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const void *b_panel, Tile *tile) {
  if (STREAM) a_panel = blocks_at(p, *rows);
  if (rows->k == 0) EACH_SUM(column, v) tile->at[column][v] = (Floats){0};
  else prefetch(tile, sizeof(Tile));
  const Activations *b = b_panel;
  const int64_t depth = rows->depth;
  ROLLED for (uint64_t k = 0; k < depth; k += ACTIVATION_VALUES, b++) {
    Tile partial;
    EACH_SUM(column, v) partial.at[column][v] = (Floats){0};
    const int groups = least(depth - k, ACTIVATION_VALUES) / GROUP_VALUES;
    ROLLED for (int g = 0; g < groups; g++) {
      const Weights weights = weights_at(a_panel, k, g);
      if (!STREAM) prefetch(&b->groups[g] + GROUPS_AHEAD, sizeof(ActivationGroup));
      UNROLLED for (int run = 0; run < GROUP_RUNS; run++) {
        add_run(&partial, weights, &b->groups[g], run);
        // Where they cannot all have registers, compilers would rather spill the integer sums.
        if (2 * TILE_N * TILE_VECTORS + TILE_VECTORS + 2 > REGISTERS) __asm__ volatile("" : "+m"(partial));
      }
    }
    EACH_SUM(column, v) tile->at[column][v] += partial.at[column][v] * b->scales[column];
  }
}
