// Block formats on wgmma, A from registers. Each warp has FRAGMENTS times 16 rows and every column. It
// decodes SLICES slices while the tensor cores work on those before. Its queue of weights fills while the
// launches before this one end, so memory stays busy between two products.

#include "tensor_blocks.h"
#include "stages.h"
#include "stream.h"

kernel void make_maps(global uchar *map, global const uchar *a, global const uchar *b, global const output *c,
                      global uint *handed) {
    DECLARE_SHARED(draft, MAP_BYTES);
    lower_flags(handed);
    create_map(map, draft, b, STEPS * 256, B_COLUMNS, BATCH, B_ROW_BYTES, (ulong)B_COLUMNS * B_ROW_BYTES, TILE_N);
}

// A routed tile gathers its columns. Any other is two boxes a step, which the groups of a cluster share out.
INLINE void copy_step(shared_address stages, place_in_ring place, global const uchar *b, global const uchar *map,
                      const int *sources, work mine, int step) {
    const shared_address stage = stages + place.stage * STAGE_BYTES;
    if (step >= mine.end_step) return;
    if (EXPERTS) {
        wait_until_free(FREE(stages, place.stage), place.parity ^ 1);
        gather_step(stage, b, sources, mine, step);
        arrive_after_copies(FULL(stages, place.stage));
    } else if (claim_stage(stages, place)) {
        UNROLL for (int i = 0; i < 2; i += CLUSTER) {
            const int box = i + get_group_id(0) % CLUSTER;
            copy_box(stage + box * HALF_STAGE_BYTES, map, step * 256 + box * 128, mine.column, mine.batch,
                     FULL(stages, place.stage), CLUSTER > 1);
        }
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
            wgmma(sums[i], rows[slice][i], stage, slice_offset(first + slice));
    commit_products();
    WAIT_FOR_PRODUCTS(1);
}

INLINE void queue_first_weights(shared_address queue, global const uchar *a, work mine, int row) {
    NO_UNROLL for (int ahead = 0; ahead < PREFETCH; ahead++) {
        queue_weights(queue + ahead * QUEUED_STEP_BYTES, a, mine, row, mine.first_step + ahead);
        commit_copies();
    }
}

// Gives the place that is filled next.
INLINE place_in_ring copy_first_steps(shared_address stages, place_in_ring place, bool starts_copies,
                                      global const uchar *b, global const uchar *map, const int *sources, work mine) {
    NO_UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++, place = after(place))
        if (starts_copies) copy_step(stages, place, b, map, sources, mine, mine.first_step + ahead);
    return place;
}

KERNEL void matmul(global const uchar *restrict a, global const uchar *restrict b, global output *restrict c,
                   global const uchar *map, global uint *handed, TABLE_PARAMETERS) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES + SIGNALS_BYTES + PREFETCH * QUEUED_STEP_BYTES);
    LET_NEXT_LAUNCH_START();
    if (EXPERTS) WAIT_FOR_EARLIER_LAUNCHES();
    const tables with = TABLES;
    work mine = find_piece(with, 0);
    if (mine.expert == NO_TILE) return;
    const shared_address queue = stages + STAGES * STAGE_BYTES + SIGNALS_BYTES;
    const int row = WARP * 16 * FRAGMENTS;
    const bool starts_copies = EXPERTS || STARTS_COPIES;
    int sources[GATHERED_CHUNKS];
    find_sources(sources, mine);
    if (!EXPERTS && starts_copies) acquire_map(map);
    create_stages(stages, EXPERTS ? ITEMS : 1);
    if (!EXPERTS && starts_copies && is_elected()) prefetch_map(map);
    queue_first_weights(queue, a, mine, row);
    WAIT_FOR_EARLIER_LAUNCHES();
    place_in_ring reading = {0, 0}, filling = copy_first_steps(stages, reading, starts_copies, b, map, sources, mine);

    NO_UNROLL for (int turn = 1;; turn++) {
        float sums[FRAGMENTS][TILE_N / 2] = {{0}};
        UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
        uint entry = 0;
        NO_UNROLL for (int step = mine.first_step; step < mine.end_step; step++) {
            const shared_address stage = stages + reading.stage * STAGE_BYTES;
            WAIT_FOR_COPIES(PREFETCH - 1);
            const weights present = take_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step);
            wait_for_signal(FULL(stages, reading.stage), reading.parity);
            if (EXPERTS) publish_shared();
            multiply_slices(sums, &present, stage, 0);
            if (step > mine.first_step) leave_stage(stages, filling.stage);
            queue_weights(queue + entry * QUEUED_STEP_BYTES, a, mine, row, step + PREFETCH);
            commit_copies();
            UNROLL for (int slice = SLICES; slice < 8; slice += SLICES)
                multiply_slices(sums, &present, stage, slice);
            if (starts_copies) copy_step(stages, filling, b, map, sources, mine, step + STAGES - 1);
            reading = after(reading), filling = after(filling);
            entry = next_entry(entry);
        }
        // The next piece's operands arrive while this one's sums leave. The branch that copies B parts the wait
        // from the first use of the sums, which NVIDIA's assembler would otherwise move ahead of it.
        const work done = mine;
        mine = find_piece(with, turn);
        const bool goes_on = GROUPS_STAY && mine.first_step < mine.end_step;
        if (goes_on) queue_first_weights(queue, a, mine, row);
        WAIT_FOR_PRODUCTS(0);
        if (done.first_step < done.end_step) leave_stage(stages, filling.stage);
        if (goes_on) copy_first_steps(stages, reading, starts_copies, b, map, sources, mine);
        UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
        if (STREAM_K && done.end_step < STEPS) {
            hand_over(handed, sums[0]);
        } else {
            add_handed_sums(sums[0], handed, done.first_step);
            UNROLL for (int i = 0; i < FRAGMENTS; i++) store_paired(c, done, row + 16 * i, 0, sums[i], TILE_N);
        }
        if (!goes_on) break;
    }
    close_stages(stages, reading);
}
