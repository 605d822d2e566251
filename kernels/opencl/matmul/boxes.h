// How the copy engine brings the tiles of plain operands into the stages, from one work of a group to the next.
//
// The engine is a third slower where every other row starts halfway through a sector of 32 bytes. With a
// COLUMN_STEP of 2 a tile's columns all start alike, and it reads from 16 bytes before k if that aligns them.

#include "stages.h"

#define MAPS (1 + COLUMN_STEP + STORES_BOXES)  // A, then B or its even and its odd columns, and then C.

// This group's part of each operand. Groups above one another share B, and those side by side share A.
#define BOX_M (TILE_M / CLUSTER_N)
#define BOX_N (TILE_N / CLUSTER_M)

kernel void make_maps(global uchar *maps, global const uchar *a, global const uchar *b, global const output *c) {
    DECLARE_SHARED(drafts, MAPS * MAP_BYTES);
    create_map(maps, drafts, a, K_BYTES, M, A_MATRICES, A_ROW_BYTES, (ulong)M * A_ROW_BYTES, BOX_M);
    UNROLL for (int first = 0; first < COLUMN_STEP; first++)
        create_map(maps + (1 + first) * MAP_BYTES, drafts + (1 + first) * MAP_BYTES, b + first * B_ROW_BYTES,
                   K_BYTES, CEIL_DIV(N - first, COLUMN_STEP), BATCH, COLUMN_STEP * B_ROW_BYTES,
                   (ulong)N * B_ROW_BYTES, BOX_N);
#if STORES_BOXES
    create_map(maps + 2 * MAP_BYTES, drafts + 2 * MAP_BYTES, c, 2 * M, N, BATCH, 2ul * LDC, 2ul * N * LDC, BOX_COLUMNS);
#endif
}

// How far the copies have come. No work is empty, as SPLIT_K is at most STEPS.
typedef struct {
    bool is_mine;  // Only one warp moves its cursor.
    uint number;
    work of;
    place_in_ring place;
} cursor;

INLINE void copy_next(cursor *next, shared_address stages, global const uchar *maps) {
    if (!next->is_mine || next->number >= WORKS || next->of.expert == NO_TILE) return;
    if (claim_stage(stages, next->place)) {
        const shared_address stage = stages + next->place.stage * STAGE_BYTES, full = FULL(stages, next->place.stage);
        const uint column = next->of.column;
        const uint a_line = get_group_id(0) % CLUSTER_N * BOX_M, b_line = get_group_id(0) % CLUSTER_M * BOX_N;
        const int early = COLUMN_STEP == 1 ? 0 : column * B_ROW_BYTES % 32;
        const int byte = next->of.first_step * 128 - early;
        copy_box(stage + a_line * 128, maps, byte, next->of.row + a_line, next->of.matrix, full, CLUSTER_N > 1);
        copy_box(stage + A_STAGE_BYTES + b_line * 128, maps + (1 + column % COLUMN_STEP) * MAP_BYTES, byte,
                 column / COLUMN_STEP + b_line, next->of.batch, full, CLUSTER_M > 1);
    }
    next->place = after(next->place);
    if (++next->of.first_step == next->of.end_step)
        next->of = find_work(next->of.with, next->number += get_num_groups(0), STEPS);
}
