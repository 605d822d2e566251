// Block formats on mma.sync. Each warp has FRAGMENTS times 16 rows and every column. Weights are fetched
// PREFETCH steps ahead, and B's copies run STAGES - 1 steps ahead.

#include "tensor_blocks.h"

INLINE void copy_step(shared_address stage, global const uchar *b, work mine, int step) {
    const uint first = get_local_id(0) * 16;
    b += stage_offset(mine.batch, mine.column, step) + first;
    UNROLL for (int offset = 0; offset < STAGE_BYTES; offset += ITEMS * 16)
        if (step < mine.end_step && (offset + ITEMS * 16 <= STAGE_BYTES || offset + first < STAGE_BYTES))
            copy_async(stage + first + offset, b + offset, 16);
    commit_copies();
}

INLINE void multiply_step(float sums[FRAGMENTS][TILE_N / 2], const weights *step, shared_address stage) {
    UNROLL for (int slice = 0; slice < 8; slice += 2) {
        uint4 rows[FRAGMENTS][2];
        UNROLL for (int i = 0; i < FRAGMENTS; i++)
            rows[i][0] = decoded_fragment(step, i, slice), rows[i][1] = decoded_fragment(step, i, slice + 1);
        const shared_address mine =
            stage + slice / 4 * HALF_STAGE_BYTES + chunk_offset(LANE % 8, slice % 4 * 2 + LANE / 8);
        UNROLL for (int j = 0; j < TILE_N; j += 8) {
            const uint4 columns = load_matrices(mine + j * 128);
            UNROLL for (int i = 0; i < FRAGMENTS; i++) mma(&sums[i][j / 2], rows[i][0], columns.x, columns.y);
            UNROLL for (int i = 0; i < FRAGMENTS; i++) mma(&sums[i][j / 2], rows[i][1], columns.z, columns.w);
        }
    }
}

KERNEL void matmul(global const uchar *restrict a, global const uchar *restrict b,
                   global output *restrict c, TABLE_PARAMETERS) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES);
    TAKE_WORK(STEPS);
    const int row = WARP * 16 * FRAGMENTS;
    float sums[FRAGMENTS][TILE_N / 2] = {{0}};
    weights waiting[PREFETCH];

    UNROLL for (int ahead = 0; ahead < PREFETCH; ahead++)
        waiting[ahead] = fetch_weights(a, mine, row, mine.first_step + ahead);
    WAIT_FOR_EARLIER_LAUNCHES();
    UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++)
        copy_step(stages + ahead * STAGE_BYTES, b, mine, mine.first_step + ahead);
    uint reading = 0, filling = STAGES - 1;
    FOR_EACH_STEP(mine) {
        const weights present = waiting[turn];
        waiting[turn] = fetch_weights(a, mine, row, step + PREFETCH);
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        copy_step(stages + filling * STAGE_BYTES, b, mine, step + STAGES - 1);
        multiply_step(sums, &present, stages + reading * STAGE_BYTES);
        filling = reading;
        reading = next_stage(reading);
    }
    UNROLL for (int i = 0; i < FRAGMENTS; i++) store_paired(c, mine, row + 16 * i, 0, sums[i], TILE_N);
}
