// Plain types and the fp8 formats on wgmma, both operands from shared memory. A team of four warps has
// FRAGMENTS times 64 rows and every column. A group takes one tile after another. No warp waits for the others: the
// last to leave a stage has the copy engine fill it again, so that the next tile's operands arrive while this
// one's sums are stored.
//
// The engine is a third slower where every other row starts halfway through a sector of 32 bytes. With a
// COLUMN_STEP of 2 a tile's columns all start alike, and it reads from 16 bytes before k if that aligns them.

#include "tensor_dense.h"
#include "ptx_hopper.h"

#define TEAMS (ITEMS / 128)
#define MAP_BYTES 128
#define MAPS (1 + COLUMN_STEP)  // A, then B or its even and its odd columns.

// How far the copies have come. No work is empty, as SPLIT_K is at most STEPS.
typedef struct {
    uint number, stage;
    work of;
} cursor;

// Every item moves its cursor on, and one of them `starts` the copy.
INLINE void copy_next(cursor *next, shared_address stages, global const uchar *maps, bool starts) {
    if (next->number >= WORKS || next->of.expert == NO_TILE) return;
    if (starts) {
        const shared_address stage = stages + next->stage * STAGE_BYTES, signal = SIGNAL(stages, next->stage);
        const uint column = next->of.column;
        const int early = COLUMN_STEP == 1 ? 0 : column * B_ROW_BYTES % 32;
        const int byte = next->of.first_step * 128 - early;
        expect_bytes(signal, STAGE_BYTES);
        copy_box(stage, maps, byte, next->of.row, next->of.matrix, signal);
        copy_box(stage + A_STAGE_BYTES, maps + (1 + column % COLUMN_STEP) * MAP_BYTES, byte,
                 column / COLUMN_STEP, next->of.batch, signal);
    }
    next->stage = next_stage(next->stage);
    if (++next->of.first_step == next->of.end_step)
        next->of = find_work(next->of.with, next->number += get_num_groups(0), STEPS);
}

// A warp calls this when the products of the step before have ended.
INLINE void leave_stage(cursor *next, shared_address stages, global const uchar *maps) {
    copy_next(next, stages, maps, comes_last(COUNT(stages, next->stage)));
}

// The teams take turns, so that one keeps the tensor cores busy while another adds a part to its sums.
INLINE void start_part(accumulator *part, shared_address a_tile, shared_address b_tile, uint team) {
    pin_sums(part);
    wait_for_turn(team);
    begin_products();
    wgmma_from_zero(part, a_tile, b_tile);
    UNROLL for (int slice = 32; slice < 128; slice += 32) wgmma(part, a_tile + slice, b_tile + slice);
    commit_products();
    pass_turn((team + 1) % TEAMS);
}

// Lanes g and g + 1 trade sums, so that one holds neighbours in C from the upper half and the other from the
// lower.
INLINE void store_fragment(global output *c, work mine, int row, const accumulator *sums) {
    const bool lower = LANE / 4 % 2;
    row += mine.row + LANE / 8 * 2 + 8 * lower;
    UNROLL for (int j = 0; j < TILE_N; j += 8)
        UNROLL for (int odd = 0; odd < 2; odd++) {
            const accumulator above = sums[j / 2 + odd], below = sums[j / 2 + 2 + odd];
            const accumulator traded =
                JOIN(as_, STORED(ACC_TYPE))(swap_lanes(as_uint(lower ? above : below), 4));
            const int column = mine.column + (j + LANE % 4 * 2 + odd) * COLUMN_STEP;
            store2(c, mine, row, column, lower ? traded : above, lower ? below : traded);
        }
}

KERNEL void matmul(global const uchar *a, global const uchar *b, global output *restrict c,
                   global uchar *maps, TABLE_PARAMETERS) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES + 128 + MAPS * MAP_BYTES);
    LET_NEXT_LAUNCH_START();
    // `quantize` lets this start only once all before it has ended, so the maps are made while it runs.
    if (!A_BLOCKS) WAIT_FOR_EARLIER_LAUNCHES();
    const uint warp = WARP, row = warp / 4 * 64 * FRAGMENTS;
    const shared_address drafts = stages + STAGES * STAGE_BYTES + 128;
    const tables with = TABLES;
    cursor next = {(uint)get_group_id(0), 0, find_work(with, get_group_id(0), STEPS)};
    maps += get_group_id(0) * MAPS * MAP_BYTES;
    if (warp == 0) {
        create_map(maps, drafts, a, K_BYTES, M, A_MATRICES, A_ROW_BYTES, (ulong)M * A_ROW_BYTES, TILE_M);
        UNROLL for (int first = 0; first < COLUMN_STEP; first++)
            create_map(maps + (1 + first) * MAP_BYTES, drafts + (1 + first) * MAP_BYTES, b + first * B_ROW_BYTES,
                       K_BYTES, CEIL_DIV(N - first, COLUMN_STEP), BATCH, COLUMN_STEP * B_ROW_BYTES,
                       (ulong)N * B_ROW_BYTES, TILE_N);
    }
    if (get_local_id(0) == 0) {
        UNROLL for (int stage = 0; stage < STAGES; stage++) {
            create_signal(SIGNAL(stages, stage));
            create_count(COUNT(stages, stage));
        }
        publish_shared();
        UNROLL for (int map = 0; map < MAPS; map++) acquire_map(maps + map * MAP_BYTES);
    }
    WAIT_FOR_EARLIER_LAUNCHES();
    NO_UNROLL for (int stage = 0; stage < STAGES - 1; stage++)
        copy_next(&next, stages, maps, get_local_id(0) == 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int map = 0; map < MAPS; map++) acquire_map(maps + map * MAP_BYTES);
    if (MUL_F8 && warp / 4 == TEAMS - 1) pass_turn(0);

    uint reading = 0, parity = 0;
    NO_UNROLL for (uint number = get_group_id(0); is_work(with, number); number += get_num_groups(0)) {
        const work mine = find_work(with, number, STEPS);
        accumulator sums[FRAGMENTS][TILE_N / 2] = {{0}};
#if MUL_F8
        float part[TILE_N / 2] = {0};
#else
        UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
#endif
        NO_UNROLL for (int step = mine.first_step; step < mine.end_step; step++) {
            const shared_address a_tile = stages + reading * STAGE_BYTES, b_tile = a_tile + A_STAGE_BYTES;
            wait_for_signal(SIGNAL(stages, reading), parity);
#if MUL_F8
            UNROLL for (int i = 0; i < FRAGMENTS; i++) {
                const int upper = row + 64 * i + warp % 4 * 16 + LANE / 4;
                const float scales[2] = {row_scale(a, mine, upper, step), row_scale(a, mine, upper + 8, step)};
                start_part(part, a_tile + (row + 64 * i) * 128, b_tile, warp / 4);
                if (i == 0) leave_stage(&next, stages, maps);
                WAIT_FOR_PRODUCTS(0);
                pin_sums(part);
                UNROLL for (int j = 0; j < TILE_N / 2; j++) sums[i][j] += part[j] * scales[j / 2 % 2];
            }
#else
            begin_products();
            UNROLL for (int slice = 0; slice < 128; slice += 32)
                UNROLL for (int i = 0; i < FRAGMENTS; i++)
                    wgmma(sums[i], a_tile + (row + 64 * i) * 128 + slice, b_tile + slice);
            commit_products();
            WAIT_FOR_PRODUCTS(1);
            leave_stage(&next, stages, maps);
#endif
            reading = next_stage(reading);
            parity ^= reading == 0;
        }
#if !MUL_F8
        WAIT_FOR_PRODUCTS(0);
        UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
#endif
        UNROLL for (int i = 0; i < FRAGMENTS; i++) scale_columns(sums[i], b, mine, 0, TILE_N);
        UNROLL for (int i = 0; i < FRAGMENTS; i++) store_fragment(c, mine, row + 64 * i + warp % 4 * 16, sums[i]);
    }
}
