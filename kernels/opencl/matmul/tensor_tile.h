// What the tensor-core kernels share. A fragment is a warp's 16 rows; its rows g and g + 8 stand for rows 2g and
// 2g + 1 of the product, so that each lane stores neighbours in C.

#include "ptx.h"

// Shared memory holds rows of 128 bytes of k, whose 16-byte chunks are swizzled to spread a column over the banks.
INLINE uint chunk_offset(uint row, uint chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

INLINE void store_fragment(global output *c, work mine, int row, int column, const accumulator *sums, int columns) {
    row += mine.row + LANE / 4 * 2;
    column += mine.column + LANE % 4 * 2;
    UNROLL for (int j = 0; j < columns; j += 8)
        UNROLL for (int odd = 0; odd < 2; odd++)
            store2(c, mine, row, column + j + odd, sums[j / 2 + odd], sums[j / 2 + 2 + odd]);
}

INLINE uint next_stage(uint stage) { return stage == STAGES - 1 ? 0 : stage + 1; }
