// Block formats on mma.sync. Each warp has FRAGMENTS times 16 rows and every column. Weights are fetched
// PREFETCH steps ahead, and B's copies run STAGES - 1 steps ahead.

#include "tensor_blocks.h"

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
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES + PREFETCH * QUEUED_STEP_BYTES);
    LET_NEXT_LAUNCH_START();
    if (EXPERTS) WAIT_FOR_EARLIER_LAUNCHES();
    TAKE_WORK(STEPS);
    const shared_address queue = stages + STAGES * STAGE_BYTES;
    const int row = WARP * 16 * FRAGMENTS;
    int sources[GATHERED_CHUNKS];
    find_sources(sources, mine);
    NO_UNROLL for (int ahead = 0; ahead < PREFETCH; ahead++)
        queue_weights(queue + ahead * QUEUED_STEP_BYTES, a, mine, row, mine.first_step + ahead);
    WAIT_FOR_EARLIER_LAUNCHES();
    NO_UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++) {
        gather_step(stages + ahead * STAGE_BYTES, b, sources, mine, mine.first_step + ahead);
        commit_copies();
    }

    float sums[FRAGMENTS][TILE_N / 2] = {{0}};
    uint reading = 0, filling = STAGES - 1, entry = 0;
    NO_UNROLL for (int step = mine.first_step; step < mine.end_step; step++) {
        WAIT_FOR_COPIES(PREFETCH < STAGES ? PREFETCH - 1 : STAGES - 2);
        const weights present = take_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step);
        barrier(CLK_LOCAL_MEM_FENCE);
        gather_step(stages + filling * STAGE_BYTES, b, sources, mine, step + STAGES - 1);
        queue_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step + PREFETCH);
        commit_copies();
        multiply_step(sums, &present, stages + reading * STAGE_BYTES);
        filling = reading, reading = next_stage(reading), entry = next_entry(entry);
    }
    UNROLL for (int i = 0; i < FRAGMENTS; i++) store_paired(c, mine, row + 16 * i, 0, sums[i], TILE_N);
}
