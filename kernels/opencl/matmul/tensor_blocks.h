// How B reaches the tiles of a block format. Unless the product takes it as it is, `convert` rounds it to f16 and
// shuffles k as the fragments do. It is then [batch][column][step], with zeros past k.

#include "fragments.h"
#include "weight_queue.h"

#define HALF_STAGE_BYTES (TILE_N * 128)
#define STAGE_BYTES (2 * HALF_STAGE_BYTES)

INLINE uint slice_offset(int slice) { return slice / 4 * HALF_STAGE_BYTES + slice % 4 * 32; }

// A column's step is 16 chunks.
INLINE uint place_in_stage(uint column, uint chunk) {
    return chunk / 8 * HALF_STAGE_BYTES + chunk_offset(column, chunk % 8);
}

INLINE size_t converted_at(int batch, int column, int step, int chunk) {
    return ((size_t)batch * B_COLUMNS + column) * B_ROW_BYTES + (uint)(step * 256 + chunk * 16);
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
    const int column = line % B_COLUMNS, batch = line / B_COLUMNS;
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

// A column past the last is filled with zeros, which cost the tensor cores the least power.
INLINE void gather_step(shared_address stage, global const uchar *b, const int *sources, work mine, int step) {
    const uint chunk = get_local_id(0) % 16;
    global const uchar *first = b + converted_at(mine.batch, 0, step, chunk);
    if (step >= mine.end_step) return;
    UNROLL for (int i = 0; i < GATHERED_CHUNKS; i++) {
        // The swizzle repeats every eight columns.
        const uint place = ITEMS % 128 ? place_in_stage(GATHERED_COLUMN(i), chunk)
                                       : place_in_stage(GATHERED_COLUMN(0), chunk) + i * ITEMS / 16 * 128;
        const uint column = min(sources[i], B_COLUMNS - 1);
        if (16 * TILE_N % ITEMS == 0 || GATHERED_COLUMN(i) < TILE_N)
            copy_async(stage + place, first + (size_t)column * B_ROW_BYTES, sources[i] < B_COLUMNS ? 16 : 0);
    }
}
