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

INLINE Words entries_at(UnsignedShorts indexes) {
#ifdef HAS_LOOK_UP_SHORTS
  if (1 << INDEX_BITS <= MOST_SHORTS) return (Words)look_up_shorts(codebook, 1 << INDEX_BITS, indexes);
#endif
  // Compilers would take each index out of the register, which is slower than a load.
  uint16_t stored[2 * LANES];
  STORE(stored, indexes);
  __asm__("" : "+m"(stored));
  uint16_t VECTOR(16) parts[VECTOR_BYTES / 16];
  UNROLLED for (int i = 0; i < 2 * LANES; i++) parts[i / 8][i % 8] = codebook[stored[i]];
  return LOAD(Words, parts);
}

// Looks group `g` up, into `room`.
INLINE const Group *group_at(const Block *block, unsigned g, Group *room) {
  const Indexes *group = &block->groups[g];
  UnsignedShorts upper = {0};
  if (UPPER_BITS)
    upper = (UnsignedShorts)(LOAD(Words, block->upper[g * GROUP_UPPER_BITS / 16]) >> g * GROUP_UPPER_BITS % 16);
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i++, upper >>= UPPER_BITS) {
    const UnsignedShorts bytes = LOAD(UnsignedShorts, group->indexes[i / 2]);
    const Words entries = entries_at((i % 2 ? bytes >> 8 : bytes & 255) | (upper << 8 & (1 << INDEX_BITS) - 1));
    UNROLLED for (int part = 0; part < ENTRY_VALUES / 4; part++) {
      const int word = i * ENTRY_VALUES / 4 + part;
#if NUDGED
      const Words signs = (Words)((Shorts)(upper << (16 - UPPER_BITS)) >> 15);
#else
      const Words signs = LOAD(Words, group->signs[0]) << (3 - word);
#endif
      const Words codes = ENTRY_VALUES == 8 ? entries >> 2 * part & 0x33333333 : entries;
      STORE(room->low[word], codes | (signs & TOP_BITS));
    }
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
