// Reads a block format as wdsl repacks it: for each strip of LANES rows, its blocks in order of k.
// Every field has the strip's rows side by side, so one load fills a vector.
#pragma once

#include "coding.h"

#define CODES_A_BYTE (8 / CODE_BITS)
#define SPARE_BITS (8 % CODE_BITS)
#define SCALE_PLANES (HAS_SCALES ? 1 + (HAS_MIN && !SHARED_SCALE_BYTE) : 0)

#ifdef CODEBOOK
#include "codebook.h"
#else
// 32 values of each row. A quad is four consecutive codes, one in each byte of a word. Each word of `codes`
// holds as many whole quads as fit, from its bytes' lowest bits up. The quads that are left over run through
// the spare top bits of one word after another.
typedef struct {
  uint8_t scales[SCALE_PLANES][GROUP_SUBS][LANES];  // The scales, then the mins.
  uint32_t codes[CODE_BITS][LANES];
} Group;

typedef struct {
  uint8_t d[1 + HAS_MIN][LANES * (D_TYPE == TYPE_F32 ? 4 : 2)];  // d, then dmin.
  Group groups[BLOCK_GROUPS];
} Block;

// codebook.h has these too. A block is opened before its groups are read.
typedef struct {
} Opened;
INLINE void open_block(const Block *block, Opened *opened) {}
INLINE const Group *group_at(const Block *block, const Opened *opened, unsigned g, Group *room) {
  return &block->groups[g];
}
INLINE const void *share_of(const Block *block, unsigned g) { return &block->groups[g]; }
INLINE Ints scales_of(const Group *group, int sub) { return widen_i8(group->scales[0][sub]); }
#endif

int64_t wdsl_strip_rows(void) { return LANES; }

// Where a panel's strip `v` starts. Those past the edge repeat the last one, and are not written out.
INLINE const Block *strip_at(const wdsl_matmul *p, Place rows, int v) {
  const uint8_t *product = (const uint8_t *)p->a.data + rows.batch * p->a.batch_stride;
  const int64_t strip = least(rows.line / LANES + v, (p->m - 1) / LANES);
  return (const Block *)product + strip * ceil_div(p->k, BLOCK_VALUES) + rows.k / BLOCK_VALUES;
}

INLINE uint32_t in_each_byte(int bits, int lowest) { return (((1u << bits) - 1) << lowest) * 0x01010101u; }

// Some of the spare bits of each byte, moved from one place in it to another.
INLINE Words moved_bits(const uint32_t word[LANES], int bits, int from, int to) {
  Words piece = LOAD(Words, word) & in_each_byte(bits, from);
  if (REGISTERS == 16) PIN(piece);  // The mask can take its word from memory, and a shift cannot.
  return from < to ? piece << (to - from) : piece >> (from - to);
}

INLINE Words quad_codes(const Group *group, int quad) {
  const int left_over = quad - CODE_BITS * CODES_A_BYTE;
  if (left_over < 0) {
    const Words packed = LOAD(Words, group->codes[quad / CODES_A_BYTE]);
    return packed >> quad % CODES_A_BYTE * CODE_BITS & in_each_byte(CODE_BITS, 0);
  }
  Words codes = {0};
  UNROLLED for (int word = 0; word < CODE_BITS; word++) {
    // Where in the code this word's spare bits would start.
    const int start = word * SPARE_BITS - left_over * CODE_BITS, to = start < 0 ? 0 : start;
    const int bits = least(start + SPARE_BITS, CODE_BITS) - to;
    if (bits > 0) codes |= moved_bits(group->codes[word], bits, 8 - SPARE_BITS + to - start, to);
  }
  return codes;
}

// A quad's level + LEVEL_BIAS.
INLINE Words quad_levels(const Group *group, int quad) {
  const Words codes = quad_codes(group, quad);
#ifdef LEVELS
  typedef uint8_t Table VECTOR(16);
  const Table table = (Table)(int8_t VECTOR(16)){LEVELS} + (uint8_t)LEVEL_BIAS;
  return look_up((const uint8_t *)&table, codes);
#else
  return (Words)((Bytes)codes + (uint8_t)(LEVEL_LOW + LEVEL_BIAS));
#endif
}

// Signed bytes as int16: those in the even places, or those in the odd ones.
INLINE Words widen_alternate(Words bytes, bool odd) {
  return (Words)((Shorts)(odd ? (UnsignedShorts)bytes : (UnsignedShorts)bytes << 8) >> 8);
}

// The vectors of the step that starts at this word.
INLINE void unpack_step(const Group *group, int word, Words words[STEP_WORDS]) {
  UNROLLED for (int i = 0; i < STEP_WORDS; i++)
    words[i] = WORD_VALUES == 4 ? quad_levels(group, word + i)
                                : widen_alternate(quad_levels(group, word / 2), word % 2);
  interleave(words);
}

INLINE Floats block_factor(const Block *block, int which) {
  return load_floats(D_TYPE, block->d[which]) * (1.0f / (1 << LEVEL_SHIFT));
}

// A sub-block's scale or min, from bytes of `Group.scales` that are widened to any size.
#define SCALES_IN(widened) (SHARED_SCALE_BYTE ? (widened) & 15 : (widened))
#define MINS_IN(widened) (SHARED_SCALE_BYTE ? (widened) >> 4 : (widened))

#if INTEGER_SCALES
typedef Words Factors;

// The scale, as both int16 of a word.
INLINE Factors sub_scale(const Block *block, const Group *group, int sub) {
  const Words scales = (Words)scales_of(group, sub);
  return (Words)SCALES_IN((Shorts)((scales & 0xffff) | scales << 16));
}

// From level + LEVEL_BIAS to scale * level + LEVEL_BIAS, in bytes that may wrap on the way.
INLINE Words scaled_levels(Words levels, const Group *group, int sub) {
  const Bytes scales = (Bytes)(((Words)SCALES_IN(scales_of(group, sub)) & 255) * 0x01010101);
  return (Words)(((Bytes)levels - (uint8_t)LEVEL_BIAS) * scales + (uint8_t)LEVEL_BIAS);
}

#if HAS_MIN
// The mins of a block's sub-block `sub` and of the next, as the int16 of a word.
INLINE Words min_pair(const Block *block, int sub) {
  const uint8_t *mins[2];
  UNROLLED for (int i = 0; i < 2; i++)
    mins[i] = block->groups[(sub + i) / GROUP_SUBS].scales[SCALE_PLANES - 1][(sub + i) % GROUP_SUBS];
  return (Words)MINS_IN((UnsignedShorts)(widen_u8(mins[0]) | widen_u8(mins[1]) << 16));
}
#endif

#else
typedef Floats Factors;

// d * scale, which is exact unless d is an f32. With E4M3_SCALES it lacks d, which comes in once a block.
INLINE Factors sub_scale(const Block *block, const Group *group, int sub) {
#if E4M3_SCALES
  const Halves bits = CONVERT(LOAD(UnsignedLaneBytes, group->scales[0][sub]), Halves) << 7;
  return from_halves(bits);
#elif HAS_SCALES
  return block_factor(block, 0) * CONVERT(SCALES_IN(scales_of(group, sub)), Floats);
#else
  return block_factor(block, 0);
#endif
}
#endif

#if HAS_OFFSETS
// dmin * min.
INLINE Floats sub_offset(const Block *block, const Group *group, int sub) {
#if HAS_SCALES
  return block_factor(block, 1) * CONVERT(MINS_IN(widen_u8(group->scales[SCALE_PLANES - 1][sub])), Floats);
#else
  return ZERO_POINTS ? block_factor(block, 0) * block_factor(block, 1) : block_factor(block, 1);
#endif
}
#endif
