// Plain types and the fp8 formats on wgmma, both operands from shared memory. A team of four warps has
// FRAGMENTS times 64 rows and every column. A group takes one tile after another, and the next tile's operands
// arrive while this one's sums are stored.

#include "tensor_dense.h"
#include "boxes.h"
#include "wgmma_output.h"

#define TEAMS (ITEMS / 128)
// In 8-bit floats a team multiplies two steps in each turn, if it has registers for both parts.
#define TURN_STEPS (MUL_F8 && FRAGMENTS == 1 && TEAMS < 3 && TILE_N <= 128 && STAGES > 4 ? 2 : 1)

typedef accumulator fragment_sums[TILE_N / 2];

INLINE shared_address stage_at(shared_address stages, place_in_ring place) {
    return stages + place.stage * STAGE_BYTES;
}

#if MUL_F8
// The teams take turns, so that one keeps the tensor cores busy while another adds its parts to its sums.
INLINE void multiply_turn(fragment_sums *sums, fragment_sums *parts, shared_address stages, place_in_ring *reading,
                          cursor *next, global const uchar *maps, global const uchar *a, work mine, uint warp,
                          int step, int steps) {
    const place_in_ring places[2] = {*reading, after(*reading)};
    UNROLL for (int j = 0; j < steps; j++) wait_for_signal(FULL(stages, places[j].stage), places[j].parity);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) {
        const int row = (warp / 4 * FRAGMENTS + i) * 64, upper = row + warp % 4 * 16 + LANE / 4;
        UNROLL for (int j = 0; j < steps; j++) pin_sums(parts[j]);
        wait_for_turn(warp / 4);
        begin_products();
        UNROLL for (int j = 0; j < steps; j++) {
            const shared_address a_tile = stage_at(stages, places[j]) + row * 128;
            const shared_address b_tile = stage_at(stages, places[j]) + A_STAGE_BYTES;
            wgmma_from_zero(parts[j], a_tile, b_tile);
            UNROLL for (int slice = 32; slice < 128; slice += 32) wgmma(parts[j], a_tile, b_tile, slice);
            commit_products();
        }
        pass_turn((warp / 4 + 1) % TEAMS);
        float scales[2][2];
        UNROLL for (int j = 0; j < 2 * steps; j++)
            scales[j / 2][j % 2] = row_scale(a, mine, upper + j % 2 * 8, step + j / 2);
        UNROLL for (int j = 0; j < steps; j++)
            if (i == 0) copy_next(next, stages, maps);
        UNROLL for (int j = 0; j < steps; j++) {
            if (j < steps - 1) WAIT_FOR_PRODUCTS(1);
            else WAIT_FOR_PRODUCTS(0);
            pin_sums(parts[j]);
            if (i == FRAGMENTS - 1) leave_stage(stages, places[j].stage);
            UNROLL for (int place = 0; place < TILE_N / 2; place++)
                sums[i][place] += parts[j][place] * scales[j][place / 2 % 2];
        }
    }
    *reading = after(places[steps - 1]);
}

INLINE void multiply_tile(fragment_sums *sums, shared_address stages, place_in_ring *reading, cursor *next,
                          global const uchar *maps, global const uchar *a, work mine, uint warp) {
    fragment_sums parts[TURN_STEPS] = {{0}};
    int step = mine.first_step;
    NO_UNROLL for (; step + TURN_STEPS <= mine.end_step; step += TURN_STEPS)
        multiply_turn(sums, parts, stages, reading, next, maps, a, mine, warp, step, TURN_STEPS);
    if (TURN_STEPS > 1 && step < mine.end_step)
        multiply_turn(sums, parts, stages, reading, next, maps, a, mine, warp, step, 1);
}
#else
INLINE void multiply_tile(fragment_sums *sums, shared_address stages, place_in_ring *reading, cursor *next,
                          global const uchar *maps, global const uchar *a, work mine, uint warp) {
    uint last_stage = 0;
    UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
    NO_UNROLL for (int step = mine.first_step; step < mine.end_step; step++, *reading = after(*reading)) {
        const shared_address a_tile = stage_at(stages, *reading) + warp / 4 * FRAGMENTS * 64 * 128;
        const shared_address b_tile = stage_at(stages, *reading) + A_STAGE_BYTES;
        wait_for_signal(FULL(stages, reading->stage), reading->parity);
        begin_products();
        UNROLL for (int slice = 0; slice < 128; slice += 32)
            UNROLL for (int i = 0; i < FRAGMENTS; i++) wgmma(sums[i], a_tile + i * 64 * 128, b_tile, slice);
        commit_products();
        WAIT_FOR_PRODUCTS(1);
        if (step > mine.first_step) leave_stage(stages, last_stage);
        copy_next(next, stages, maps);
        last_stage = reading->stage;
    }
    WAIT_FOR_PRODUCTS(0);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
    leave_stage(stages, last_stage);
}
#endif

KERNEL void matmul(global const uchar *a, global const uchar *b, global output *restrict c,
                   global const uchar *maps, TABLE_PARAMETERS) {
    DECLARE_SHARED(boxes, TEAMS * BOX_BYTES + STAGES * STAGE_BYTES + SIGNALS_BYTES);
    const shared_address stages = boxes + TEAMS * BOX_BYTES;
    const uint warp = WARP;
    global const uchar *c_map = maps + (MAPS - 1) * MAP_BYTES;
    if (STARTS_COPIES)
        UNROLL for (int map = 0; map <= COLUMN_STEP; map++) acquire_map(maps + map * MAP_BYTES);
    if (STORES_BOXES && LEADS_STORES(warp)) acquire_map(c_map);
    create_stages(stages, 1);
    WAIT_FOR_EARLIER_LAUNCHES();
    const tables with = TABLES;
    cursor next = {STARTS_COPIES, (uint)get_group_id(0), find_work(with, get_group_id(0), STEPS), {0, 0}};
    NO_UNROLL for (int stage = 0; stage < STAGES - TURN_STEPS; stage++) copy_next(&next, stages, maps);
    if (MUL_F8 && warp / 4 == TEAMS - 1) pass_turn(0);

    place_in_ring reading = {0, 0};
    NO_UNROLL for (uint number = get_group_id(0); is_work(with, number); number += get_num_groups(0)) {
        const work mine = find_work(with, number, STEPS);
        fragment_sums sums[FRAGMENTS] = {{0}};
        multiply_tile(sums, stages, &reading, &next, maps, a, mine, warp);
        UNROLL for (int i = 0; i < FRAGMENTS; i++) scale_columns(sums[i], b, mine, 0, TILE_N);
        UNROLL for (int i = 0; i < FRAGMENTS; i++)
            store_fragment(c, boxes, c_map, mine, warp, (warp / 4 * FRAGMENTS + i) * 64, sums[i]);
    }
    if (STORES_BOXES) wait_for_stored_boxes();
    close_stages(stages, reading);
}
