// Block formats on wgmma, A from registers. Each warp has FRAGMENTS times 16 rows and every column. It
// decodes SLICES slices while the tensor cores work on those before. One item fills each stage of B with a
// bulk copy.

#include "tensor_blocks.h"
#include "ptx_hopper.h"

INLINE void copy_step(shared_address stages, uint stage, global const uchar *b, work mine, int step) {
    if (get_local_id(0) != 0 || step >= mine.end_step) return;
    expect_bytes(SIGNAL(stages, stage), STAGE_BYTES);
    copy_bulk(stages + stage * STAGE_BYTES, b + stage_offset(mine.batch, mine.column, step), STAGE_BYTES,
              SIGNAL(stages, stage));
}

// Leaves these products in flight, and none before them.
INLINE void multiply_slices(float sums[FRAGMENTS][TILE_N / 2], const weights *step, shared_address stage,
                            int first) {
    uint4 rows[SLICES][FRAGMENTS];
    UNROLL for (int slice = 0; slice < SLICES; slice++)
        UNROLL for (int i = 0; i < FRAGMENTS; i++)
            rows[slice][i] = pinned(decoded_fragment(step, i, first + slice));
    begin_products();
    UNROLL for (int slice = 0; slice < SLICES; slice++)
        UNROLL for (int i = 0; i < FRAGMENTS; i++)
            wgmma(sums[i], rows[slice][i], stage + slice_offset(first + slice));
    commit_products();
    WAIT_FOR_PRODUCTS(1);
}

KERNEL void matmul(global const uchar *restrict a, global const uchar *restrict b,
                   global output *restrict c, TABLE_PARAMETERS) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES + 128);
    TAKE_WORK(STEPS);
    const int row = WARP * 16 * FRAGMENTS;
    float sums[FRAGMENTS][TILE_N / 2] = {{0}};

    if (get_local_id(0) == 0) {
        UNROLL for (int stage = 0; stage < STAGES; stage++) create_signal(SIGNAL(stages, stage));
        publish_shared();
    }
    weights waiting[PREFETCH];
    UNROLL for (int ahead = 0; ahead < PREFETCH; ahead++)
        waiting[ahead] = fetch_weights(a, mine, row, mine.first_step + ahead);
    WAIT_FOR_EARLIER_LAUNCHES();
    UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++)
        copy_step(stages, ahead, b, mine, mine.first_step + ahead);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint reading = 0, filling = STAGES - 1, parity = 0;
    UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
    FOR_EACH_STEP(mine) {
        const weights present = waiting[turn];
        const shared_address stage = stages + reading * STAGE_BYTES;
        waiting[turn] = fetch_weights(a, mine, row, step + PREFETCH);
        wait_for_signal(SIGNAL(stages, reading), parity);
        multiply_slices(sums, &present, stage, 0);
        // Past this barrier every warp is done with the step before, whose stage can be filled again.
        barrier(CLK_LOCAL_MEM_FENCE);
        copy_step(stages, filling, b, mine, step + STAGES - 1);
        UNROLL for (int slice = SLICES; slice < 8; slice += SLICES)
            multiply_slices(sums, &present, stage, slice);
        filling = reading;
        reading = next_stage(reading);
        parity ^= reading == 0;
    }
    WAIT_FOR_PRODUCTS(0);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) {
        pin_sums(sums[i]);
        store_paired(c, mine, row + 16 * i, 0, sums[i], TILE_N);
    }
}
