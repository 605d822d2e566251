// What the tensor-core kernels share. A fragment is 16 rows of a warp's, of which a lane has rows g and g +
// 8.

#include "ptx.h"

// Shared memory holds rows of 128 bytes of k, whose 16-byte chunks are swizzled to spread a column over the
// banks.
INLINE uint chunk_offset(uint row, uint chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

// A lane has two of each eight columns. Their slots are all read before the first store, or else each read would
// wait for the store before it.
INLINE void find_slots(int *slots, work mine, int column, int columns) {
    UNROLL for (int j = 0; j < columns / 4; j++)
        slots[j] = slot_of(mine.with, mine.column + column + (j / 2 * 8 + LANE % 4 * 2 + j % 2) * COLUMN_STEP);
}

// For a fragment whose rows g and g + 8 were given rows 2g and 2g + 1 of A, so that a lane holds neighbours
// in C.
INLINE void store_paired(global output *c, work mine, int row, int column, const accumulator *sums,
                         int columns) {
    int slots[CEIL_DIV(TILE_N, 4)];
    find_slots(slots, mine, column, columns);
    UNROLL for (int j = 0; j < columns / 4; j++)
        store2(c, mine, mine.row + row + LANE / 4 * 2, slots[j], sums[j / 2 * 4 + j % 2], sums[j / 2 * 4 + 2 + j % 2]);
}

#define next_stage(stage) ((stage) == STAGES - 1 ? 0 : (stage) + 1)
