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
  uint32_t signs[!NUDGED][LANES];              // Bit i of each nibble belongs to that nibble of `codes[i]`.
} Indexes;

typedef struct {
  uint8_t d[1][LANES * (D_TYPE == TYPE_F32 ? 4 : 2)];
  uint32_t scales[GROUP_SUBS][LANES];  // Halved, in a nibble for each group.
  uint32_t upper[BLOCK_GROUPS * GROUP_UPPER_BITS / 16][LANES];  // Of successive vectors, in each half.
  Indexes groups[BLOCK_GROUPS];
} Block;

typedef struct {
  Ints scales[GROUP_SUBS];
  uint32_t codes[CODE_BITS][LANES];
} Group;

static const uint16_t codebook[1 << INDEX_BITS] __attribute__((aligned(LINE_BYTES))) = {CODEBOOK};

#if defined(HAS_LOOK_UP_SHORTS) && 1 << INDEX_BITS <= MOST_SHORTS
#define BY_PERMUTES 1
#else
#define BY_PERMUTES 0
#endif
#define WIDENS_INDEXES (!BY_PERMUTES && INDEX_BITS > 8)

// A load for each entry needs its index in a scalar register. Indexes of over a byte get there through
// memory, a whole block's at once, so that no look-up waits for a store.
typedef struct {
  uint32_t pairs[WIDENS_INDEXES ? BLOCK_GROUPS : 0][INDEX_VECTORS][LANES];
} Opened;

INLINE UnsignedShorts upper_of(const Block *block, unsigned g) {
  const unsigned place = g * GROUP_UPPER_BITS;
  return (UnsignedShorts)(UPPER_BITS ? LOAD(Words, block->upper[place / 16]) >> place % 16 : (Words){0});
}

INLINE UnsignedShorts indexes_of(const Block *block, unsigned g, int i) {
  const UnsignedShorts bytes = LOAD(UnsignedShorts, block->groups[g].indexes[i / 2]);
  const UnsignedShorts rest = (upper_of(block, g) << (8 - i * UPPER_BITS)) & ((1 << INDEX_BITS) - 256);
  return (i % 2 ? bytes >> 8 : bytes & 255) | rest;
}

INLINE void open_block(const Block *block, Opened *opened) {
#if WIDENS_INDEXES
  UNROLLED for (int g = 0; g < BLOCK_GROUPS; g++) UNROLLED for (int i = 0; i < INDEX_VECTORS; i++)
    STORE(opened->pairs[g][i], indexes_of(block, g, i));
#endif
}

// Gives the entries of a group's vectors `i` and `i + 1` of indexes.
INLINE void look_up_entries(const Block *block, const Opened *opened, unsigned g, int i,
                            UnsignedShorts entries[2]) {
#if BY_PERMUTES
  UNROLLED for (int j = 0; j < 2; j++) entries[j] = indexes_of(block, g, i + j);
  look_up_shorts(codebook, 1 << INDEX_BITS, entries);
#else
  uint16_t VECTOR(16) pieces[2][LANES / 4] = {0};
  UNROLLED for (int row = 0; row < LANES; row++) {
    // Loads are the bottleneck, so each brings several indexes. Compilers would load them one by one.
    uint32_t bytes = block->groups[g].indexes[i / 2][row];
    UNROLLED for (int half = 0; half < 2; half++, bytes >>= 16) {
      if (!WIDENS_INDEXES) __asm__ volatile("" : "+r"(bytes));
      UNROLLED for (int j = 0; j < 2; j++) {
        const uint32_t index =
            WIDENS_INDEXES ? opened->pairs[g][i + j][row] >> 16 * half & 0xffff : bytes >> 8 * j & 255;
        pieces[j][row / 4][row % 4 * 2 + half] = codebook[index];
        if (!WIDENS_INDEXES) PIN_IN_ORDER(pieces[j][row / 4]);
      }
    }
  }
  __builtin_memcpy(entries, pieces, sizeof pieces);
#endif
}

// Looks group `g` up, into `room`.
INLINE const Group *group_at(const Block *block, const Opened *opened, unsigned g, Group *room) {
  const Indexes *group = &block->groups[g];
  UnsignedShorts upper = upper_of(block, g), entries[INDEX_VECTORS];
  UNROLLED for (int i = 0; i < INDEX_VECTORS; i += 2) look_up_entries(block, opened, g, i, entries + i);
  UNROLLED for (int word = 0; word < 4; word++) {
    const int i = word * INDEX_VECTORS / 4;
    Words codes = (Words)entries[i];
    if (ENTRY_VALUES == 8) codes = (codes >> (word % 2 * 2)) & 0x33333333;
#if NUDGED
    const Words signs = (Words)((Shorts)(upper << (16 - (i + 1) * UPPER_BITS)) >> 15);
#else
    const Words signs = LOAD(Words, group->signs[0]) << (3 - word);
#endif
    STORE(room->codes[word], codes | (signs & TOP_BITS));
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
