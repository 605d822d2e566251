// The repacked block of a format whose codes are indexes into a grid. Looking a group up gives it codes of 4
// bits, as any format with LEVELS has: three bits from the grid, under the sign or the nudge.
//
//   CODEBOOK        the grid's entries of 16 bits, each with the codes of ENTRY_VALUES values
//   ENTRY_VALUES    8 with codes of 2 bits, or 4 with codes of 3
//   INDEX_BITS      from 8 to 11
//   NUDGED          1 where each entry has one bit for its nudge, in place of a sign for each value
//
// A vector of indexes has two for each row, whose values lie 8 apart. So a quad takes two values from each
// half of 16, and `reorder` puts the activations in that order.
#pragma once

#include "coding.h"

#define INDEX_VECTORS (GROUP_VALUES / ENTRY_VALUES / 2)
// An index's bits past its first byte, and then any nudge.
#define UPPER_BITS (INDEX_BITS - 8 + NUDGED)
#define GROUP_UPPER_BITS (INDEX_VECTORS * UPPER_BITS)
#define TOP_BITS 0x88888888

typedef struct {
  uint32_t indexes[INDEX_VECTORS / 2][LANES];  // Each half of a word has a byte of two successive vectors.
  uint32_t signs[!NUDGED][LANES];              // Bit i of each nibble belongs to that nibble of `low[i]`.
} Indexes;

typedef struct {
  uint8_t d[1][LANES * (D_TYPE == TYPE_F32 ? 4 : 2)];
  uint32_t scales[GROUP_SUBS][LANES];  // Halved, in a nibble for each group.
  uint32_t upper[BLOCK_GROUPS * GROUP_UPPER_BITS / 16][LANES];  // Of successive vectors, in each half.
  Indexes groups[BLOCK_GROUPS];
} Block;

typedef struct {
  Ints scales[GROUP_SUBS];
  uint32_t low[4][LANES], high[0][LANES];
} Group;

static const uint16_t codebook[1 << INDEX_BITS] __attribute__((aligned(LINE_BYTES))) = {CODEBOOK};

// Replaces each index with its entry.
INLINE void look_up_entries(UnsignedShorts vectors[INDEX_VECTORS]) {
#if defined(HAS_LOOK_UP_SHORTS) && 1 << INDEX_BITS <= MOST_SHORTS
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i += 2) look_up_shorts(codebook, 1 << INDEX_BITS, vectors + i);
#else
  // Compilers would move the lanes out of and into registers, which is slower than going through memory.
  volatile union {
    UnsignedShorts vector;
    uint32_t pairs[LANES];
  } memory[INDEX_VECTORS];
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i++) memory[i].vector = vectors[i];
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i++) UNROLLED for (int row = 0; row < LANES; row++) {
    const uint32_t pair = memory[i].pairs[row];
    memory[i].pairs[row] = codebook[pair & 0xffff] | (uint32_t)codebook[pair >> 16] << 16;
  }
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i++) vectors[i] = memory[i].vector;
#endif
}

// Looks group `g` up, into `room`.
INLINE const Group *group_at(const Block *block, unsigned g, Group *room) {
  const Indexes *group = &block->groups[g];
  const unsigned place = g * GROUP_UPPER_BITS;
  UnsignedShorts upper = {0}, entries[INDEX_VECTORS];
  if (UPPER_BITS) upper = (UnsignedShorts)(LOAD(Words, block->upper[place / 16]) >> place % 16);
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i++) {
    const UnsignedShorts bytes = LOAD(UnsignedShorts, group->indexes[i / 2]);
    const UnsignedShorts rest = (upper << (8 - i * UPPER_BITS)) & ((1 << INDEX_BITS) - 256);
    entries[i] = (i % 2 ? bytes >> 8 : bytes & 255) | rest;
  }
  look_up_entries(entries);
  UNROLLED for (int word = 0; word < 4; word++) {
    const int i = word * INDEX_VECTORS / 4;
    Words codes = (Words)entries[i];
    if (ENTRY_VALUES == 8) codes = (codes >> (word % 2 * 2)) & 0x33333333;
#if NUDGED
    const Words signs = (Words)((Shorts)(upper << (16 - (i + 1) * UPPER_BITS)) >> 15);
#else
    const Words signs = LOAD(Words, group->signs[0]) << (3 - word);
#endif
    STORE(room->low[word], codes | (signs & TOP_BITS));
  }
  UNROLLED for (int sub = 0; sub < GROUP_SUBS; sub++)
    room->scales[sub] = (Ints)(LOAD(Words, block->scales[sub]) >> 4 * g & 15) * 2 + 1;
  return room;
}

INLINE Ints scales_of(const Group *group, int sub) { return group->scales[sub]; }

// Where group `g`'s equal share of the block's bytes starts.
INLINE const void *share_of(const Block *block, unsigned g) {
  return (const uint8_t *)block + g * (sizeof(Block) / BLOCK_GROUPS);
}
