// Block formats on wgmma, A from registers. Each warp has FRAGMENTS times 16 rows and every column. It
// decodes SLICES slices while the tensor cores work on those before. Its queue of weights fills while the
// launches before this one end, so memory stays busy between two products.

#include "tensor_blocks.h"
#include "stages.h"

INLINE void copy_step(shared_address stages, place_in_ring place, global const uchar *b, const int *sources,
                      work mine, int step) {
    const shared_address stage = stages + place.stage * STAGE_BYTES;
    if (step >= mine.end_step) return;
    if (!B_IN_STAGES) {
        wait_until_free(FREE(stages, place.stage), place.parity ^ 1);
        gather_step(stage, b, sources, mine, step);
        arrive_after_copies(FULL(stages, place.stage));
    } else if (claim_stage(stages, place)) {
        const uint bytes = STAGE_BYTES / CLUSTER, first = get_group_id(0) % CLUSTER * bytes;
        copy_bulk(stage + first, b + converted_at(mine.batch, mine.column, step, 0) + first, bytes,
                  FULL(stages, place.stage), CLUSTER > 1);
    }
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
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES + SIGNALS_BYTES + PREFETCH * QUEUED_STEP_BYTES);
    LET_NEXT_LAUNCH_START();
    if (EXPERTS) WAIT_FOR_EARLIER_LAUNCHES();
    TAKE_WORK(STEPS);
    const shared_address queue = stages + STAGES * STAGE_BYTES + SIGNALS_BYTES;
    const int row = WARP * 16 * FRAGMENTS;
    const bool starts_copies = !B_IN_STAGES || STARTS_COPIES;
    int sources[GATHERED_CHUNKS];
    find_sources(sources, mine);
    create_stages(stages, B_IN_STAGES ? 1 : ITEMS);
    NO_UNROLL for (int ahead = 0; ahead < PREFETCH; ahead++) {
        queue_weights(queue + ahead * QUEUED_STEP_BYTES, a, mine, row, mine.first_step + ahead);
        commit_copies();
    }
    WAIT_FOR_EARLIER_LAUNCHES();
    place_in_ring reading = {0, 0}, filling = {0, 0};
    NO_UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++, filling = after(filling))
        if (starts_copies) copy_step(stages, filling, b, sources, mine, mine.first_step + ahead);

    float sums[FRAGMENTS][TILE_N / 2] = {{0}};
    UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
    uint entry = 0;
    NO_UNROLL for (int step = mine.first_step; step < mine.end_step; step++) {
        const shared_address stage = stages + reading.stage * STAGE_BYTES;
        WAIT_FOR_COPIES(PREFETCH - 1);
        const weights present = take_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step);
        wait_for_signal(FULL(stages, reading.stage), reading.parity);
        if (!B_IN_STAGES) publish_shared();
        multiply_slices(sums, &present, stage, 0);
        if (step > mine.first_step) leave_stage(stages, filling.stage);
        queue_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step + PREFETCH);
        commit_copies();
        UNROLL for (int slice = SLICES; slice < 8; slice += SLICES)
            multiply_slices(sums, &present, stage, slice);
        if (starts_copies) copy_step(stages, filling, b, sources, mine, step + STAGES - 1);
        reading = after(reading), filling = after(filling);
        entry = next_entry(entry);
    }
    WAIT_FOR_PRODUCTS(0);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) {
        pin_sums(sums[i]);
        store_paired(c, mine, row + 16 * i, 0, sums[i], TILE_N);
    }
    close_stages();
}
