// How B reaches the tiles of a block format: `convert` rounds it to f16, and shuffles k as the fragments do.
//
// With B_IN_STAGES it becomes the very bytes of each stage, as [batch][tile][step][half][column], for the copy
// engine. Otherwise it stays [batch][column][step], and a tile gathers its columns. Past k it holds zeros.

#include "fragments.h"
#include "weight_queue.h"

#define HALF_STAGE_BYTES (TILE_N * 128)
#define STAGE_BYTES (2 * HALF_STAGE_BYTES)
#define CONVERTED_COLUMNS (B_IN_STAGES ? TILES_N * TILE_N : B_COLUMNS)

INLINE uint slice_offset(int slice) { return slice / 4 * HALF_STAGE_BYTES + slice % 4 * 32; }

// A column's step is 16 chunks.
INLINE uint place_in_stage(uint column, uint chunk) {
    return chunk / 8 * HALF_STAGE_BYTES + chunk_offset(column, chunk % 8);
}

INLINE size_t converted_at(int batch, int column, int step, int chunk) {
    if (!B_IN_STAGES) return ((((size_t)batch * B_COLUMNS + column) * STEPS + step) * 16 + chunk) * 16;
    return (((size_t)batch * TILES_N + column / TILE_N) * STEPS + step) * STAGE_BYTES +
           place_in_stage(column % TILE_N, chunk);
}

// The first groups sort the slots meanwhile, which saves a launch.
kernel void convert(global const b_element *restrict b, global uchar *restrict converted, TABLE_PARAMETERS) {
    LET_NEXT_LAUNCH_START();
    size_t index = get_global_id(0);
#if SORTED
    SHARED tally all;
    if (get_group_id(0) < SORT_GROUPS) {
        sort(&all, ids, (global int *)route);
        return;
    }
    index -= SORT_GROUPS * SORT_ITEMS;
#endif
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t line = index / (8 * STEPS);
    const int chunk = index % 8, step = index / 8 % STEPS;
    const int column = line % CONVERTED_COLUMNS, batch = line / CONVERTED_COLUMNS;
    if (batch >= BATCH) return;
    // An item makes the same chunk of both halves, so that eight neighbours store 128 bytes at a time.
    uint words[2][4];
    UNROLL for (int i = 0; i < 8; i++) {
        const int slice = i / 4 * 4 + chunk / 2, k = step * 128 + i % 4 * 32 + slice * 4;
        const uint2 pairs = paired_halves(along_k_B(batch_B(b, batch), column, k, true));
        words[i / 4][i % 4] = chunk % 2 ? pairs.y : pairs.x;
    }
    UNROLL for (int i = 0; i < 2; i++)
        *(global uint4 *)(converted + converted_at(batch, column, step, 8 * i + chunk)) = vload4(0, words[i]);
}

// In a gather, sixteen neighbouring items copy a column.
#define GATHERED_CHUNKS CEIL_DIV(16 * TILE_N, ITEMS)
#define GATHERED_COLUMN(i) ((i) * (ITEMS / 16) + (uint)get_local_id(0) / 16)

INLINE void find_sources(int *sources, work mine) {
    UNROLL for (int i = 0; i < GATHERED_CHUNKS; i++)
        sources[i] = GATHERED_COLUMN(i) < TILE_N ? source_of(mine.with, mine.column + GATHERED_COLUMN(i)) : B_COLUMNS;
}

// A column past the last is left as it is, since its sums are never stored.
INLINE void gather_step(shared_address stage, global const uchar *b, const int *sources, work mine, int step) {
    const uint chunk = get_local_id(0) % 16;
    UNROLL for (int i = 0; i < GATHERED_CHUNKS; i++)
        if (step < mine.end_step && sources[i] < B_COLUMNS)
            copy_words(stage + place_in_stage(GATHERED_COLUMN(i), chunk),
                       b + converted_at(mine.batch, sources[i], 0, chunk) + (uint)step * 256, 4);
}
