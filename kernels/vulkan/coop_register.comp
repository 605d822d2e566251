#version 460
// Cooperative matrices filled from registers: A never passes through shared memory.
//
// A step is 128 values of k. The order of k within it is free as long as B agrees, so each of the four lanes
// that share a row takes one whole unit and decodes it an octet a round; B is packed to match.
// A subgroup multiplies SUBGROUP_M rows by all of the tile's columns, in fragments of 8.
//
// In a routed product each column of B is packed by itself, and a tile gathers those of its slots.
#extension GL_GOOGLE_include_directive : require
#define HALF_LEVELS
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/fragments.glsl"
#include "include/operands.glsl"
#include "include/octets.glsl"
#include "include/coded.glsl"
#include "include/output.glsl"

layout(constant_id = 50) const uint SUBGROUP_M = 32;
// So many subgroups share each row's steps, and add their sums at the end.
layout(constant_id = 51) const uint SLICES = 1;
// B is fetched so many rounds ahead: 1, 2 or 4.
layout(constant_id = 52) const uint DEPTH = 1;
// The workgroup fetches B once, into two shared buffers. Otherwise each subgroup reads it through the cache.
layout(constant_id = 53) const bool SHARE_B = false;
// For a few columns: B comes as the case stores it, and each subgroup packs its own steps in shared memory.
layout(constant_id = 54) const bool PACKS_B = false;

const uint STEPS = CEIL_DIV(K, 128), STACKED = TILE_M / SUBGROUP_M;
const uint DOWN = SUBGROUP_M / 16, ACROSS = TILE_N / 8, ROWS = 2 * DOWN;
const uint ROUND_CHUNKS = 4 * TILE_N, STAGE_CHUNKS = DEPTH * ROUND_CHUNKS;
const uint STAGE_LOADS = CEIL_DIV(STAGE_CHUNKS, THREADS);
// A stage is [round][fragment][lane]. If ROUTED it is [fragment][round][lane], so that its end can be left out.
const uint ROUND_STRIDE = ROUTED ? 32 : ROUND_CHUNKS, FRAGMENT_STRIDE = ROUTED ? 32 * DEPTH : 32;

// Two spare chunks spread the rounds that a subgroup packs over the banks.
const uint PACKED_ROUND = ROUND_CHUNKS + 2;

// Holds B during the loop, and the slices' sums after it.
const uint B_ROOM = SHARE_B ? 2 * STAGE_CHUNKS : PACKS_B ? STACKED * SLICES * 4 * PACKED_ROUND : 1;
const uint SUMS_ROOM = SLICES > 1 ? SLICES * TILE_N * (TILE_M + 4) / 4 : 1;
shared uvec4 room[B_ROOM > SUMS_ROOM ? B_ROOM : SUMS_ROOM];
#define SLICE_SUM(slice, row, column) room[(((slice) * TILE_N + (column)) * (TILE_M + 4) + (row)) / 4][(row) % 4]

Sums sums[DOWN][ACROSS];
Unit units[ROWS], next_units[ROWS];
uvec4 plain_a[DEPTH][ROWS];
uvec4 own_b[DEPTH][ACROSS], next_stage[STAGE_LOADS];
Octet next_octets[TILE_N / 2];
// If ROUTED, where each of those loads lies in the first round.
uint own_starts[ACROSS], stage_starts[STAGE_LOADS];

Tile tile;
uint lane_row, b_start;

// Whatever lies past the end of k repeats the last values of A, and meets zeros in B or is never used.
void fetch_units(uint step) {
    UNROLLED(r, ROWS) next_units[r] = load_unit(tile.matrix, lane_row + 8 * r, 4 * min(step, STEPS - 1) + LANE % 4);
}

void fetch_plain(uint step, uint round) {
    uint chunk = min(16 * step + 4 * round + LANE % 4, CEIL_DIV(K, 8) - 1);
    UNROLLED(r, ROWS) plain_a[round % DEPTH][r] = a_chunks[a_line_start(tile.matrix, lane_row + 8 * r) / 8 + chunk];
}

uint gathered_start(uint fragment, uint lane) {
    return b_column(tile, 8 * fragment + lane / 4) * STEPS * 16 + lane % 4;
}

void find_columns() {
    UNROLLED(i, STAGE_LOADS) stage_starts[i] = gathered_start(ITEM / 32 / DEPTH, ITEM % 32) + ITEM / 32 % DEPTH * 4;
    UNROLLED(c, ACROSS) own_starts[c] = gathered_start(c, LANE);
}

uint round_start(uint step, uint round) {
    uint rounds = 4 * min(step, STEPS - 1) + round;
    return ROUTED ? 4 * rounds : b_start + rounds * ROUND_CHUNKS;
}

void fetch_own(uint step, uint round, uint c) {
    uint start = round_start(step, round);
    own_b[round % DEPTH][c] = b_chunks[ROUTED ? start + own_starts[c] : start + 32 * c + LANE];
}

// This invocation's share of a stage's first `fragments`.
#define FOR_STAGE(fragments) FOR_ITEMS(STAGE_CHUNKS) if (i * THREADS < (fragments) * 32 * DEPTH)

void fetch_stage(uint step, uint round, uint fragments) {
    FOR_STAGE(fragments) next_stage[i] = b_chunks[round_start(step, round) + (ROUTED ? stage_starts[i] : ITEM)];
}

// Sixteen lanes take a step of a column.
void fetch_octets(uint step) {
    UNROLLED(i, TILE_N / 2) {
        uint start = b_line_start(tile.batch, tile.column + 2 * i + LANE / 16);
        next_octets[i] = octet_of_b(start, 16 * min(step, STEPS - 1) + LANE % 16);
    }
}

uvec2 paired_halves(vec4 quad) { return uvec2(packHalf2x16(quad.xz), packHalf2x16(quad.yw)); }

void pack_octets() {
    share_in_subgroup();
    UNROLLED(i, TILE_N / 2) {
        uvec4 chunk = uvec4(paired_halves(next_octets[i].low), paired_halves(next_octets[i].high));
        room[(4 * SUBGROUP + LANE % 4) * PACKED_ROUND + 8 * i + LANE / 4] = chunk;
    }
    share_in_subgroup();
}

void multiply_step(uint step, uint fragments) {
    uint next_step = step + SLICES;
    if (PACKS_B) {
        pack_octets();
        fetch_octets(next_step);
    }
    if (A_IS_CODED) {
        UNROLLED(r, ROWS) units[r] = next_units[r];
        fetch_units(next_step);
    }
    UNROLLED(round, 4) {
        uint step_ahead = round + DEPTH < 4 ? step : next_step, round_ahead = (round + DEPTH) % 4;
        uint stage = (DEPTH == 4 ? step : round / DEPTH) % 2 * STAGE_CHUNKS;
        uint staged = stage + round % DEPTH * ROUND_STRIDE + LANE;
        if (SHARE_B && round % DEPTH == 0) {
            FOR_STAGE(fragments) room[stage + ITEM] = next_stage[i];
            fetch_stage(step_ahead, round_ahead, fragments);
            barrier();
        }
        uvec4 a[ROWS];
        UNROLLED(r, ROWS) {
            if (A_IS_CODED) a[r] = uvec4(half_quad(units[r], 2 * round), half_quad(units[r], 2 * round + 1));
            else a[r] = plain_a[round % DEPTH][r];
        }
        if (!A_IS_CODED) fetch_plain(step_ahead, round_ahead);
        UNROLLED(c, ACROSS) if (c < fragments) {
            uvec4 b = SHARE_B ? room[staged + FRAGMENT_STRIDE * c] : own_b[round % DEPTH][c];
            if (PACKS_B) b = room[(4 * SUBGROUP + round) * PACKED_ROUND + 32 * c + LANE];
            UNROLLED(r, DOWN) sums[r][c] = multiply_add(uvec4(a[2 * r].xy, a[2 * r + 1].xy), b.xy, sums[r][c]);
            UNROLLED(r, DOWN) sums[r][c] = multiply_add(uvec4(a[2 * r].zw, a[2 * r + 1].zw), b.zw, sums[r][c]);
            if (!SHARE_B && !PACKS_B) fetch_own(step_ahead, round_ahead, c);
        }
    }
}

void multiply_steps(uint first_step, uint fragments) {
    [[dont_unroll]] for (uint step = first_step; step < tile.end_step; step += SLICES) multiply_step(step, fragments);
}

// Few routed tiles are full. The loop has a copy for each quarter of the width, so that no test is left inside it.
void multiply_slots(uint first_step) {
    const uint ONE = CEIL_DIV(ACROSS, 4), TWO = CEIL_DIV(ACROSS, 2), THREE = CEIL_DIV(3 * ACROSS, 4);
    uint fragments = CEIL_DIV(tile.slots, 8);
    if (ONE < TWO && fragments <= ONE) multiply_steps(first_step, ONE);
    else if (TWO < THREE && fragments <= TWO) multiply_steps(first_step, TWO);
    else if (THREE < ACROSS && fragments <= THREE) multiply_steps(first_step, THREE);
    else multiply_steps(first_step, ACROSS);
}

void store(uint slice) {
    if (PACKS_B) barrier();
    UNROLLED(c, ACROSS) UNROLLED(r, DOWN) UNROLLED(i, 4) {
        uint row = lane_row - tile.row + 16 * r + i / 2 * 8, column = 8 * c + LANE % 4 * 2 + i % 2;
        if (SLICES == 1) store_sum(tile, row, column, sums[r][c][i]);
        else SLICE_SUM(slice, row, column) = floatBitsToUint(sums[r][c][i]);
    }
    if (SLICES == 1) return;
    barrier();
    FOR_ITEMS(TILE_M * TILE_N) {
        float sum = 0;
        UNROLLED(s, SLICES) sum += uintBitsToFloat(SLICE_SUM(s, ITEM % TILE_M, ITEM / TILE_M));
        store_sum(tile, ITEM % TILE_M, ITEM / TILE_M, sum);
    }
}

void main() {
    tile = this_tile(STEPS);
    if (is_spare(tile)) return;
    uint slice = SLICES == 1 ? 0 : SUBGROUP / STACKED, first_step = tile.first_step + slice;
    lane_row = tile.row + SUBGROUP % STACKED * SUBGROUP_M + LANE / 4;
    b_start = (tile.batch * CEIL_DIV(N, TILE_N) + tile.column / TILE_N) * STEPS * 4 * ROUND_CHUNKS;
    UNROLLED(r, DOWN) UNROLLED(c, ACROSS) sums[r][c] = Sums(0);

    if (A_IS_CODED) fetch_units(first_step);
    else UNROLLED(round, DEPTH) fetch_plain(first_step, round);
    if (ROUTED) find_columns();
    if (SHARE_B) fetch_stage(first_step, 0, ACROSS);
    else if (PACKS_B) fetch_octets(first_step);
    else UNROLLED(round, DEPTH) UNROLLED(c, ACROSS) fetch_own(first_step, round, c);
    share_table();
    if (SORTED) multiply_slots(first_step);
    else multiply_steps(first_step, ACROSS);
    store(slice);
}
