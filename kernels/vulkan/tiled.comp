#version 460
// Scalar multiplies. Each step decodes one unit of both tiles into shared memory while the next is on its way
// to registers; an invocation keeps THREAD_M by THREAD_N sums. Plain operands are read in any layout.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/operands.glsl"
#include "include/octets.glsl"
#include "include/coded.glsl"
#include "include/output.glsl"

layout(constant_id = 50) const uint THREAD_M = 4;
layout(constant_id = 51) const uint THREAD_N = 4;
layout(constant_id = 52) const uint UNROLL = 1;

const uint ROW_LANES = TILE_M / THREAD_M, COLUMN_LANES = TILE_N / THREAD_N;
const uint A_UNITS = CEIL_DIV(TILE_M, THREADS);
const uint A_OCTETS = CEIL_DIV(4 * TILE_M, THREADS), B_OCTETS = CEIL_DIV(4 * TILE_N, THREADS);

// [k][line / 4]. Each octet starts 8 values later than it would, so that its writers meet different banks.
#define SLOT(k, lines) ((k) * ((lines) / 4) + (k) / 8 * 2)
shared Real4 a_tile[SLOT(32, TILE_M)];
shared Real4 b_tile[SLOT(32, TILE_N)];

Unit next_units[A_UNITS];
Octet next_a[A_OCTETS], next_b[B_OCTETS];

// The line and octet of an item. Neighbours take what lies together in memory.
uvec2 place(uint item, uint lines, uint k_stride) {
    return k_stride == 1 ? uvec2(item / 4, item % 4) : uvec2(item % lines, item / lines);
}

void fetch(Tile tile, uint unit) {
    if (A_IS_CODED) {
        FOR_ITEMS(TILE_M) next_units[i] = load_unit(tile.matrix, tile.row + ITEM, unit);
    } else {
        FOR_ITEMS(4 * TILE_M) {
            uvec2 at = place(ITEM, TILE_M, A_K_STRIDE);
            next_a[i] = octet_of_a(a_line_start(tile.matrix, tile.row + at.x), 4 * unit + at.y);
        }
    }
    FOR_ITEMS(4 * TILE_N) {
        uvec2 at = place(ITEM, TILE_N, B_K_STRIDE);
        next_b[i] = octet_of_b(b_line_start(tile.batch, b_column(tile, at.x)), 4 * unit + at.y);
    }
}

void share_a(uint row, uint k, Real4 values) {
    UNROLLED(j, 4) a_tile[SLOT(k, TILE_M) + j * TILE_M / 4 + row / 4][row % 4] = values[j];
}

void share_b(uint column, uint k, Real4 values) {
    UNROLLED(j, 4) b_tile[SLOT(k, TILE_N) + j * TILE_N / 4 + column / 4][column % 4] = values[j];
}

void share() {
    if (A_IS_CODED) {
        FOR_ITEMS(TILE_M) UNROLLED(quad, 8) {
            vec2 factors = scale_and_min(next_units[i], quad / 4);
            Value4 values = Value4(level_quad(next_units[i], quad)) * Sum(factors.x);
            if (HAS_MIN) values -= Sum(factors.y);
            share_a(ITEM, 4 * quad, Real4(values));
        }
    } else {
        FOR_ITEMS(4 * TILE_M) {
            uvec2 at = place(ITEM, TILE_M, A_K_STRIDE);
            share_a(at.x, 8 * at.y, Real4(next_a[i].low));
            share_a(at.x, 8 * at.y + 4, Real4(next_a[i].high));
        }
    }
    FOR_ITEMS(4 * TILE_N) {
        uvec2 at = place(ITEM, TILE_N, B_K_STRIDE);
        share_b(at.x, 8 * at.y, Real4(next_b[i].low));
        share_b(at.x, 8 * at.y + 4, Real4(next_b[i].high));
    }
}

void main() {
    Tile tile = this_tile(UNITS);
    if (is_spare(tile)) return;
    uvec2 lane = lane_in_tile(ROW_LANES, COLUMN_LANES);
    Real4 sums[THREAD_M / 4][THREAD_N];
    UNROLLED(r, THREAD_M / 4) UNROLLED(c, THREAD_N) sums[r][c] = Real4(0);

    share_table();
    fetch(tile, tile.first_step);
    for (uint unit = tile.first_step; unit < tile.end_step; unit++) {
        share();
        barrier();
        fetch(tile, unit + 1);
        [[dont_unroll]] for (uint first = 0; first < 32; first += UNROLL) UNROLLED(j, UNROLL) {
            Real4 a[THREAD_M / 4];
            uint a_slot = SLOT(first, TILE_M) + SLOT(j, TILE_M), b_slot = SLOT(first, TILE_N) + SLOT(j, TILE_N);
            UNROLLED(r, THREAD_M / 4) a[r] = a_tile[a_slot + r * ROW_LANES + lane.x];
            UNROLLED(c, THREAD_N / 4) {
                Real4 b = b_tile[b_slot + c * COLUMN_LANES + lane.y];
                UNROLLED(i, 4) UNROLLED(r, THREAD_M / 4) sums[r][4 * c + i] += a[r] * b[i];
            }
        }
        barrier();
    }
    UNROLLED(c, THREAD_N) UNROLLED(r, THREAD_M) {
        store_sum(tile, 4 * (r / 4 * ROW_LANES + lane.x) + r % 4, 4 * (c / 4 * COLUMN_LANES + lane.y) + c % 4,
                  Sum(sums[r / 4][c][r % 4]));
    }
}
