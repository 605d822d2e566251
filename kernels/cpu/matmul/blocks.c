// Every block format, by activations quantized to int8.
//
// A run of levels times activations is summed as integers, converted, and scaled by its sub-block's factor
// into a partial sum; with INTEGER_SCALES that sum is an integer too. The activations' scale comes in only
// once in 256 values.
//
// With STREAM the codes are unpacked in registers as they come from memory, which suits a few columns.
// Without, a panel is unpacked into L1 once for all the columns, unless an expert has only a few.
#include "activations.h"
#include "weights.h"

// How far prefetching runs ahead in each streamed strip, and in the activations.
#define AHEAD_BYTES 1024
#define GROUPS_AHEAD 3

// One group of an unpacked panel.
typedef struct {
  Words words[GROUP_WORDS / STEP_WORDS][TILE_VECTORS][STEP_WORDS];
  Factors scales[SCALED_LEVELS ? 0 : GROUP_SUBS][TILE_VECTORS];
  Floats offsets[HAS_OFFSETS ? GROUP_SUBS : 0][TILE_VECTORS];
} Unpacked;

// One group of a tile's rows: unpacked, or streamed from each strip. A core reads memory faster as several
// streams than as one. `streamed` is a constant.
typedef struct {
  bool streamed;
  const Unpacked *unpacked;
  const Block *block[TILE_VECTORS];
  const Group *group[TILE_VECTORS];
  const uint8_t *ahead[TILE_VECTORS];  // What to prefetch beside this group.
} Weights;

// A group's prefetches are spread over its steps, as a burst of them would stall.
INLINE void prefetch_step(const uint8_t *ahead, int word) {
  const int lines = ceil_div(sizeof(Block) / BLOCK_GROUPS, LINE_BYTES);
  UNROLLED for (int i = word * lines / GROUP_WORDS; i < (word + STEP_WORDS) * lines / GROUP_WORDS; i++)
    prefetch_in_order(ahead + i * LINE_BYTES);
}

INLINE void step_words(const Weights *w, int word, int v, Words *words) {
  if (w->streamed) prefetch_step(w->ahead[v], word);
  if (w->streamed) unpack_step(w->group[v], word, words);
  else UNROLLED for (int i = 0; i < STEP_WORDS; i++) words[i] = w->unpacked->words[word / STEP_WORDS][v][i];
}

INLINE Factors scale_of(const Weights *w, int sub, int v) {
  return w->streamed ? sub_scale(w->block[v], w->group[v], sub) : w->unpacked->scales[sub][v];
}

#if HAS_OFFSETS
INLINE Floats offset_of(const Weights *w, int sub, int v) {
  return w->streamed ? sub_offset(w->block[v], w->group[v], sub) : w->unpacked->offsets[sub][v];
}
#endif

// Group `g` of the activation block that starts at `k` in the strips. A codebook's is looked up into `rooms`.
INLINE Weights streamed_at(const Block *const strips[TILE_VECTORS], uint64_t k, unsigned g,
                           int64_t ahead_bytes, const Opened *opened, Group rooms[TILE_VECTORS]) {
  const bool one_block = BLOCK_GROUPS == ACTIVATION_GROUPS;
  const unsigned in_block = one_block ? g : g % BLOCK_GROUPS;
  Weights w = {.streamed = true};
  EACH_VECTOR(v) {
    w.block[v] = strips[v] + k / BLOCK_VALUES + (one_block ? 0 : g / BLOCK_GROUPS);
    w.group[v] = group_at(w.block[v], &opened[v], in_block, &rooms[v]);
    w.ahead[v] = (const uint8_t *)share_of(w.block[v], in_block) + ahead_bytes;
  }
  return w;
}

// How far to prefetch ahead of the group at `k`. Near the end of its depth, each stream goes on to its strip
// of the next tile, which would otherwise start by waiting for memory.
INLINE int64_t ahead_of(const wdsl_matmul *p, int64_t depth, int64_t k) {
  const int64_t blocks = TILE_VECTORS * ceil_div(p->k, BLOCK_VALUES) - ceil_div(depth, BLOCK_VALUES);
  const bool inside = k + AHEAD_BYTES * BLOCK_VALUES / sizeof(Block) < depth;
  return AHEAD_BYTES + (inside ? 0 : blocks * sizeof(Block));
}

// A row's last block is filled up with zeros.
INLINE int64_t groups_in(int64_t depth) { return ceil_div(depth, BLOCK_VALUES) * BLOCK_GROUPS; }
INLINE int64_t a_panel_bytes(int64_t depth) { return STREAM ? 0 : groups_in(depth) * sizeof(Unpacked); }
INLINE int direct_width(void) { return TILE_N; }

INLINE void unpack_group(Unpacked *restrict target, int v, const Block *block, const Group *group) {
  UNROLLED for (int word = 0; word < GROUP_WORDS; word += STEP_WORDS)
    unpack_step(group, word, target->words[word / STEP_WORDS][v]);
#if SCALED_LEVELS
  UNROLLED for (int word = 0; word < GROUP_WORDS; word++)
    target->words[word][v][0] = scaled_levels(target->words[word][v][0], group, 4 * word / SUB_VALUES);
#else
  UNROLLED for (int sub = 0; sub < GROUP_SUBS; sub++) {
    target->scales[sub][v] = sub_scale(block, group, sub);
#if HAS_OFFSETS
    target->offsets[sub][v] = sub_offset(block, group, sub);
#endif
  }
#endif
}

APART void pack_a(const wdsl_matmul *p, Place rows, void *panel) {
  const Block *strips[TILE_VECTORS];
  EACH_VECTOR(v) strips[v] = strip_at(p, rows, v);
  Opened opened[TILE_VECTORS];
  ROLLED for (uint64_t g = 0; g < groups_in(rows.depth); g++) EACH_VECTOR(v) {
    const Block *block = &strips[v][g / BLOCK_GROUPS];
    Group room;
    if (g % BLOCK_GROUPS == 0) open_block(block, &opened[v]);
    unpack_group((Unpacked *)panel + g, v, block, group_at(block, &opened[v], g % BLOCK_GROUPS, &room));
  }
}

INLINE Runs a_source(const wdsl_matmul *p, Place rows) {
  const int64_t strip_bytes = ceil_div(p->k, BLOCK_VALUES) * sizeof(Block);
  const int64_t bytes = rows.depth / BLOCK_VALUES * sizeof(Block);
  return (Runs){(const uint8_t *)strip_at(p, rows, 0), TILE_VECTORS, bytes, strip_bytes};
}

// A tile's sums over one block of activations.
typedef struct {
  Factors at[TILE_N][TILE_VECTORS];
} Partial;

// Whether a run has sums of its own, beside the partial ones.
#define SUMS_APART (!SCALED_LEVELS && (PRODUCT != PRODUCT_SIGNED || !INTEGER_SCALES))

#if SCALED_LEVELS
// The products go straight to the partial sums, and `add_partial` brings in what the runs start from.
INLINE void add_run(int width, Partial *partial, const Weights *weights,
                    const ActivationGroup *const b[TILE_PANELS], int run) {
  const Word *words[] = {b[0]->words};
  UNROLLED for (int word = 0; word < GROUP_WORDS; word++) {
    Words a[TILE_VECTORS][1];
    EACH_VECTOR(v) step_words(weights, word, v, a[v]);
    step(width, partial->at, a, words, word_place(word, 0), word_place(0, 1));
  }
}

#elif PRODUCT == PRODUCT_SIGNED
// Each product is widened at once, so with integer scales it can go straight to the partial sum.
INLINE void add_run(int width, Partial *partial, const Weights *weights,
                    const ActivationGroup *const b[TILE_PANELS], int run) {
  const bool shares_b = TILE_VECTORS > width && LEVEL_LOW > -128;  // Then b's magnitudes serve more products.
  Words sums[TILE_N][TILE_VECTORS], multipliers[TILE_VECTORS];
  EACH_VECTOR(v) multipliers[v] = INTEGER_SCALES ? (Words)scale_of(weights, run, v) : broadcast(0x00010001);
  EACH_SUM(column, v, width) sums[column][v] = INTEGER_SCALES ? (Words)partial->at[column][v] : (Words){0};
  UNROLLED for (int word = run * RUN_WORDS; word < (run + 1) * RUN_WORDS; word++) {
    Words a[TILE_VECTORS];
    EACH_VECTOR(v) step_words(weights, word, v, &a[v]);
    EACH_SUM(column, v, width) {
      const Words words = broadcast(b[PANEL_OF(column)]->words[word_place(word, IN_PANEL(column))]);
      const Words pairs = shares_b ? signed_pairs(words, a[v]) : signed_pairs(a[v], words);
      sums[column][v] = dot_pairs(sums[column][v], pairs, multipliers[v]);
      PIN(sums[column][v]);
    }
  }
#if INTEGER_SCALES
  EACH_SUM(column, v, width) partial->at[column][v] = sums[column][v];
#else
  EACH_SUM(column, v, width)
    partial->at[column][v] += CONVERT((Ints)sums[column][v], Floats) * scale_of(weights, run, v);
#endif
}

#else
INLINE void add_run(int width, Partial *partial, const Weights *weights,
                    const ActivationGroup *const b[TILE_PANELS], int run) {
  const Word *words[TILE_PANELS];
  EACH_PANEL(i) words[i] = b[i]->words;
  Sums sums[TILE_N][TILE_VECTORS];
#if LEVEL_BIAS
  EACH_SUM(column, v, width) sums[column][v] = broadcast(b[PANEL_OF(column)]->starts[run][IN_PANEL(column)]);
#else
  EACH_SUM(column, v, width) sums[column][v] = (Sums){0};
#endif
  UNROLLED for (int word = run * RUN_WORDS; word < (run + 1) * RUN_WORDS; word += STEP_WORDS) {
    Words a[TILE_VECTORS][STEP_WORDS];
    EACH_VECTOR(v) step_words(weights, word, v, a[v]);
    step(width, sums, a, words, word_place(word, 0), word_place(0, 1));
  }
  settle(width, sums);

  const int sub = run * RUN_VALUES / SUB_VALUES;
  EACH_VECTOR(v) {
    const Factors scale = scale_of(weights, sub, v);
#if HAS_OFFSETS
    const Floats offset = offset_of(weights, sub, v);
#endif
    EACH_COLUMN(column, width) {
      Words sum = sums[column][v];
#if INTEGER_SCALES
      partial->at[column][v] = dot_pairs(partial->at[column][v], sum, scale);
#else
      if (PRODUCT == PRODUCT_SMALL) sum = dot_pairs((Words){0}, sum, broadcast(0x00010001));
      Floats total = partial->at[column][v] + CONVERT((Ints)sum, Floats) * scale;
#if HAS_OFFSETS
      if (run * RUN_VALUES % SUB_VALUES == 0)
        total -= offset * b[PANEL_OF(column)]->sums[sub][IN_PANEL(column)];
#endif
      partial->at[column][v] = total;
#endif
    }
  }
}
#endif

// Adds vector `v` of the partial sums to the tile. `block` is the strip's first beside these activations.
INLINE void add_partial(int width, Tile *tile, const Partial *partial, int v, const Block *block,
                        const Activations *const b[TILE_PANELS]) {
#if INTEGER_SCALES
  Words mins[TILE_N] = {0};
#if HAS_MIN
  UNROLLED for (int sub = 0; sub < BLOCK_SUBS; sub += 2) {
    const Words pair = min_pair(block, sub);
    EACH_COLUMN(column, width) {
      const Word sums = LOAD(Word, &b[PANEL_OF(column)]->sums[IN_PANEL(column)][sub]);
      mins[column] = dot_pairs(mins[column], pair, broadcast(sums));
      PIN(mins[column]);
    }
  }
#endif
  const Floats d = block_factor(block, 0), dmin = block_factor(block, HAS_MIN);
  EACH_COLUMN(column, width) {
    Word start = 0;
#if SCALED_LEVELS && LEVEL_BIAS
    UNROLLED for (int g = 0; g < ACTIVATION_GROUPS; g++) start += b[0]->groups[g].starts[0][column];
#endif
    Floats total = CONVERT((Ints)(partial->at[column][v] + start), Floats) * d;
    if (HAS_MIN) total -= CONVERT((Ints)mins[column], Floats) * dmin;
    tile->at[column][v] += total * b[PANEL_OF(column)]->scales[IN_PANEL(column)];
  }
#else
  EACH_COLUMN(column, width) {
    Floats total = partial->at[column][v];
    if (E4M3_SCALES) total *= block_factor(block, 0);
    tile->at[column][v] += total * b[PANEL_OF(column)]->scales[IN_PANEL(column)];
  }
#endif
}

INLINE void multiply_tile(int width, bool streamed, const wdsl_matmul *p, const Place *rows,
                          const Unpacked *a_panel, const Columns *columns, Tile *tile) {
  const Block *strips[TILE_VECTORS];
  EACH_VECTOR(v) strips[v] = strip_at(p, *rows, v);
  if (rows->k == 0) EACH_SUM(column, v, width) tile->at[column][v] = (Floats){0};
  else prefetch(tile, sizeof(Tile));
  const Activations *b[TILE_PANELS];
  EACH_PANEL(i) b[i] = columns->panels[i];
  const int64_t depth = rows->depth;
  ROLLED for (uint64_t k = 0; k < depth; k += ACTIVATION_VALUES) {
    Partial partial;
    EACH_SUM(column, v, width) partial.at[column][v] = (Factors){0};
    const int values = BLOCK_VALUES == ACTIVATION_VALUES ? BLOCK_VALUES : least(depth - k, ACTIVATION_VALUES);
    Opened opened[TILE_VECTORS];
    if (streamed) EACH_VECTOR(v) open_block(strips[v] + k / BLOCK_VALUES, &opened[v]);
    ROLLED for (int g = 0; g < values / GROUP_VALUES; g++) {
      Group rooms[TILE_VECTORS];
      const int64_t ahead_bytes = ahead_of(p, depth, k + g * GROUP_VALUES);
      const Weights weights = streamed ? streamed_at(strips, k, g, ahead_bytes, opened, rooms)
                                       : (Weights){.unpacked = a_panel + k / GROUP_VALUES + g};
      const ActivationGroup *groups[TILE_PANELS];
      EACH_PANEL(i) groups[i] = &b[i]->groups[g];
      if (!streamed && !ROUTED) prefetch(groups[0] + GROUPS_AHEAD, sizeof(ActivationGroup));
      UNROLLED for (int run = 0; run < GROUP_RUNS; run++) {
        add_run(width, &partial, &weights, groups, run);
        // Where they cannot all have registers, compilers would rather spill the integer sums.
        if (SUMS_APART && 2 * width * TILE_VECTORS + TILE_VECTORS + 2 > REGISTERS)
          __asm__ volatile("" : "+m"(partial));
      }
    }
    EACH_VECTOR(v) add_partial(width, tile, &partial, v, strips[v] + k / BLOCK_VALUES, b);
    EACH_PANEL(i) b[i]++;
  }
}

APART void multiply_direct(const wdsl_matmul *p, const Place *rows, const Columns *columns, Tile *tile) {
  BY_WIDTH(TILE_N, columns->width, multiply_tile, true, p, rows, 0, columns, tile);
}

// An expert's last, narrower tile streams the weights, which are in the cache by then.
APART void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const Columns *columns,
                    Tile *tile) {
#if ROUTED
  if (columns->width < TILE_N) multiply_direct(p, rows, columns, tile);
  else multiply_tile(TILE_N, false, p, rows, a_panel, columns, tile);
#else
  BY_WIDTH(TILE_N, columns->width, multiply_tile, false, p, rows, a_panel, columns, tile);
#endif
}
