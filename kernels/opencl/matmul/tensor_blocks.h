// How B reaches the tiles of a block format: `convert` rounds it to f16, and shuffles k as the fragments do.

#include "fragments.h"

#define HALF_STAGE_BYTES (TILE_N * 128)
#define STAGE_BYTES (2 * HALF_STAGE_BYTES)

// B becomes the very bytes of each stage, as [batch][tile][step][half][column], with zeros past its edges.
INLINE size_t stage_offset(int batch, int column, int step) {
    return (((size_t)batch * TILES_N + column / TILE_N) * STEPS + step) * STAGE_BYTES;
}

INLINE uint slice_offset(int slice) { return slice / 4 * HALF_STAGE_BYTES + slice % 4 * 32; }

kernel void convert(global const b_element *restrict b, global uchar *restrict converted, TABLE_PARAMETERS) {
    // The product must not start early: it reads the route at once, and an early start slows it by a fifth.
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t index = get_global_id(0), line = index / (8 * STEPS);
    const int slice = index % 8, step = index / 8 % STEPS;
    const int column = line % (TILES_N * TILE_N), batch = line / (TILES_N * TILE_N);
    if (batch >= BATCH) return;
    const tables with = TABLES;
    const int source = source_of(with, column);
    if (EXPERTS && source == B_COLUMNS) return;  // Padding's sums are never stored.
    uint low[4], high[4];
    UNROLL for (int t = 0; t < 4; t++) {
        const int k = step * 128 + t * 32 + slice * 4;
        const uint2 pairs = paired_halves(along_k_B(batch_B(b, batch), source, k, true));
        low[t] = pairs.x, high[t] = pairs.y;
    }
    converted += stage_offset(batch, column, step) + slice / 4 * HALF_STAGE_BYTES;
    *(global uint4 *)(converted + chunk_offset(column % TILE_N, slice % 4 * 2)) = vload4(0, low);
    *(global uint4 *)(converted + chunk_offset(column % TILE_N, slice % 4 * 2 + 1)) = vload4(0, high);
}

// Unrolled so that each turn has its own registers for the weights that it fetches PREFETCH steps ahead.
#define FOR_EACH_STEP(mine)                                                                           \
    NO_UNROLL for (int first = mine.first_step; first < mine.end_step; first += PREFETCH)             \
        UNROLL for (int turn = 0, step = first; turn < PREFETCH; turn++, step++)                      \
            if (turn == 0 || STEPS % (SPLIT_K * PREFETCH) == 0 || step < mine.end_step)
