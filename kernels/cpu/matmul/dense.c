// Plain types in any layout. A panel of either operand is Word[steps of k][its lines][STEP_WORDS], with zeros
// past the edges of the matrix. Where an operand has a bias, the other's panel ends in a line of corrections.
//
// An expert with few tokens is left to direct.h. A panel of one column is the same there as here.
#include "direct.h"
#include "transpose.h"

// Panels are packed in whole squares.
INLINE int64_t padded_words(int64_t depth) { return ceil_div(depth, VECTOR_VALUES) * WORD_LANES; }
INLINE int64_t used_words(int64_t depth) { return ceil_div(depth, WORD_VALUES * STEP_WORDS) * STEP_WORDS; }

INLINE int64_t a_panel_bytes(int64_t depth) {
  return (padded_words(depth) + !!B_BIAS) * TILE_M * sizeof(Word);
}

INLINE int64_t b_panel_bytes(int64_t depth) {
  return (padded_words(depth) * PANEL_N + (A_BIAS ? round_up(TILE_N, LANES) : 0)) * sizeof(Word);
}

// Part of an operand as it lies in memory. Either its lines are contiguous along k, or they lie side by side.
typedef struct {
  const uint8_t *start;
  int64_t stride_bytes, lines, depth;
  bool along;
} Source;

INLINE Source source_of(int type, const uint8_t *start, int64_t line_stride, int64_t k_stride, int64_t lines,
                        int64_t depth) {
  bool along = k_stride == 1;
  return (Source){start, (along ? line_stride : k_stride) * element_bytes(type), lines, depth, along};
}

INLINE Source rows_of_a(const wdsl_matmul *p, Place rows) {
  const uint8_t *start = address(A_TYPE, &p->a, rows.batch, rows.line, rows.k);
  return source_of(A_TYPE, start, p->a.row_stride, p->a.column_stride, p->m - rows.line, rows.depth);
}

INLINE Runs runs_of(int type, Source source, int64_t lines, int64_t depth) {
  lines = least(lines, source.lines), depth = least(depth, source.depth);
  int64_t count = source.along ? lines : depth, values = source.along ? depth : lines;
  return (Runs){source.start, count, values * element_bytes(type), source.stride_bytes};
}

INLINE Runs a_source(const wdsl_matmul *p, Place rows) {
  return runs_of(A_TYPE, rows_of_a(p, rows), TILE_M, rows.depth);
}

// Packs WORD_LANES words of `lines` lines, from (line, k) on, into a panel that has `width` lines.
INLINE void pack_square(int type, bool biased, int width, int lines, Source source, int64_t line, int64_t k,
                        Word *panel) {
  const int bytes = element_bytes(type);
  source.start +=
      source.along ? line * source.stride_bytes + k * bytes : k * source.stride_bytes + line * bytes;
  source.lines -= line, source.depth -= k;
  uint8_t edge[WORD_LANES * VECTOR_BYTES];
  if (source.depth < VECTOR_VALUES || source.lines < (source.along ? lines : WORD_LANES)) {
    Runs inside = runs_of(type, source, lines, VECTOR_VALUES);
    source.start = edge, source.stride_bytes = (source.along ? VECTOR_VALUES : WORD_LANES) * bytes;
    copy_padded(edge, sizeof edge, source.stride_bytes, inside);
  }

  Lanes square[WORD_LANES];
  UNROLLED for (int i = 0; i < WORD_LANES; i++) {
    const uint8_t *start = source.start + i * (source.along ? 1 : WORD_VALUES) * source.stride_bytes;
    if (source.along) square[i] = i < lines ? words_along(type, start) : (Lanes){0};
    else square[i] = words_across(type, start, source.stride_bytes);
  }
  if (source.along) transpose(square);
  panel += k / WORD_VALUES * width + line * STEP_WORDS;
  UNROLLED for (int i = 0; i < WORD_LANES; i++) square[i] ^= biased ? 0x80808080 : 0;
  UNROLLED for (int i = 0; i < WORD_LANES; i += STEP_WORDS) {
    interleave(square + i);
    // A narrow panel's whole vectors may spill into the next steps, which are written after them.
    bool spills = lines == width && i * width + STEP_WORDS * WORD_LANES <= WORD_LANES * width;
    const int words = (spills ? WORD_LANES : lines) * STEP_WORDS;
    __builtin_memcpy(panel + i * width, square + i, words * sizeof(Word));
  }
}

// Each order of the loops reads memory in the order that it lies in.
INLINE void pack(int type, bool biased, int width, Source source, Word *panel) {
  const int rest = width % WORD_LANES, whole = width - rest;
  if (source.along) {
    ROLLED for (int line = 0; line < whole; line += WORD_LANES)
      ROLLED for (int64_t k = 0; k < source.depth; k += VECTOR_VALUES)
        pack_square(type, biased, width, WORD_LANES, source, line, k, panel);
    for (int64_t k = 0; rest && k < source.depth; k += VECTOR_VALUES)
      pack_square(type, biased, width, rest, source, whole, k, panel);
  } else {
    ROLLED for (int64_t k = 0; k < source.depth; k += VECTOR_VALUES) {
      ROLLED for (int line = 0; line < whole; line += WORD_LANES)
        pack_square(type, biased, width, WORD_LANES, source, line, k, panel);
      if (rest) pack_square(type, biased, width, rest, source, whole, k, panel);
    }
  }
}

// With a' and b' as packed, the sum of a * b is that of a' * b' + B_BIAS * (a' + A_BIAS) + A_BIAS * b'.
// Padding is packed from zeros like any other value, so it counts in every term and cancels.
INLINE void append_corrections(bool is_a, int width, int64_t depth, Word *panel) {
#if PRODUCT == PRODUCT_QUADS
  const Words ones = broadcast(0x01010101);
  const int64_t words = used_words(depth);
  Word sums[(TILE_M + TILE_N + LANES) * STEP_WORDS];
  ROLLED for (int place = 0; place < width * STEP_WORDS; place += LANES) {
    Words total = {0};
    ROLLED for (int64_t word = 0; word < words; word += STEP_WORDS) {
      Words values = LOAD(Words, panel + word * width + place);
      total += is_a ? dot_quads((Words){0}, values, ones) : dot_quads((Words){0}, ones, values);
    }
    STORE(sums + place, total);
  }
  for (int line = 0; line < width; line++) {
    Word sum = sums[line * STEP_WORDS] + (STEP_WORDS == 2 ? sums[line * 2 + 1] : 0);
    panel[padded_words(depth) * width + line] = is_a ? (sum + A_BIAS * 4 * words) * B_BIAS : sum * A_BIAS;
  }
#endif
}

APART void pack_a(const wdsl_matmul *p, Place rows, void *panel) {
  pack(A_TYPE, A_BIAS != 0, TILE_M, rows_of_a(p, rows), panel);
  if (IS_SCALED) scale_panel(p, rows, panel);
  if (B_BIAS) append_corrections(true, TILE_M, rows.depth, panel);
}

APART void pack_b(const wdsl_matmul *p, Place columns, void *panel) {
  if (ROUTED) {
    pack_vectors(p, columns, panel);
    return;
  }
  const uint8_t *start = address(B_TYPE, &p->b, columns.batch, columns.k, columns.line);
  const int64_t lines = p->n - columns.line;
  Source source = source_of(B_TYPE, start, p->b.column_stride, p->b.row_stride, lines, columns.depth);
  pack(B_TYPE, B_BIAS != 0, TILE_N, source, panel);
  if (A_BIAS) append_corrections(false, TILE_N, columns.depth, panel);
}

#define B_AHEAD_BYTES 768
#define WORDS_A_TURN 4

INLINE void add_words(int width, Sums sums[TILE_N][TILE_VECTORS], const Lanes *a,
                      const Word *const b[TILE_PANELS], int words) {
  UNROLLED for (int word = 0; word < words; word += STEP_WORDS) {
    Lanes vectors[TILE_VECTORS][STEP_WORDS];
    EACH_VECTOR(v) UNROLLED for (int i = 0; i < STEP_WORDS; i++)
      vectors[v][i] = a[word * TILE_VECTORS + v * STEP_WORDS + i];
    step(width, sums, vectors, b, word * PANEL_N, STEP_WORDS);
  }
}

INLINE void multiply_tile(int width, const Place *rows, const void *a_panel, const Columns *columns,
                          Tile *tile) {
  Sums sums[TILE_N][TILE_VECTORS];
  EACH_SUM(column, v, width) sums[column][v] = (Sums){0};
  prefetch(tile, sizeof(Tile));

  const Lanes *a = a_panel;
  const Word *b[TILE_PANELS];
  EACH_PANEL(i) b[i] = columns->panels[i];
  int64_t words = used_words(rows->depth);
  ROLLED for (; words >= WORDS_A_TURN; words -= WORDS_A_TURN) {
    if (!ROUTED) prefetch((const uint8_t *)b[0] + B_AHEAD_BYTES, WORDS_A_TURN * TILE_N * sizeof(Word));
    add_words(width, sums, a, b, WORDS_A_TURN);
    a += WORDS_A_TURN * TILE_VECTORS;
    EACH_PANEL(i) b[i] += WORDS_A_TURN * PANEL_N;
  }
  ROLLED for (; words > 0; words -= STEP_WORDS) {
    add_words(width, sums, a, b, STEP_WORDS);
    a += STEP_WORDS * TILE_VECTORS;
    EACH_PANEL(i) b[i] += STEP_WORDS * PANEL_N;
  }
  settle(width, sums);

  const Sums *row_corrections = (const Sums *)a_panel + padded_words(rows->depth) * TILE_VECTORS;
  const Word *column_corrections = (const Word *)columns->panels[0] + padded_words(rows->depth) * TILE_N;
  if (B_BIAS) EACH_SUM(column, v, width) sums[column][v] += row_corrections[v];
  if (A_BIAS) EACH_SUM(column, v, width) sums[column][v] += (Sums)broadcast(column_corrections[column]);
  if (rows->k) EACH_SUM(column, v, width) sums[column][v] += tile->at[column][v];
  EACH_SUM(column, v, width) tile->at[column][v] = sums[column][v];
}

APART void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const Columns *columns,
                    Tile *tile) {
  BY_WIDTH(TILE_N, columns->width, multiply_tile, rows, a_panel, columns, tile);
}
