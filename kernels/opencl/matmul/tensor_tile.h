// What the tensor-core kernels share. A fragment is 16 rows of a warp's, of which a lane has rows g and g +
// 8.

#include "ptx.h"

// Shared memory holds rows of 128 bytes of k, whose 16-byte chunks are swizzled to spread a column over the
// banks.
INLINE uint chunk_offset(uint row, uint chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

// For a fragment whose rows g and g + 8 were given rows 2g and 2g + 1 of A, so that a lane holds neighbours
// in C.
INLINE void store_paired(global output *c, work mine, int row, int column, const accumulator *sums,
                         int columns) {
    row += mine.row + LANE / 4 * 2;
    column += mine.column + LANE % 4 * 2;
    UNROLL for (int j = 0; j < columns; j += 8)
        UNROLL for (int odd = 0; odd < 2; odd++)
            store2(c, mine, row, column + j + odd, sums[j / 2 + odd], sums[j / 2 + 2 + odd]);
}

// On Hopper each stage has a signal and a count, in the 128 bytes after the last stage.
#define SIGNAL(stages, stage) ((stages) + STAGES * STAGE_BYTES + 16 * (stage))
#define COUNT(stages, stage) (SIGNAL(stages, stage) + 8)
#define next_stage(stage) ((stage) == STAGES - 1 ? 0 : (stage) + 1)
