#version 460
// Packed 8-bit dot products from shared memory, TILE_K values a step; an invocation keeps THREAD_M by
// THREAD_N sums. Multiplies a block format by what quantize.comp wrote or, with REAL_I32, bytes by bytes.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/operands.glsl"
#include "include/chunks.glsl"
#include "include/dots.glsl"
#include "include/coded.glsl"
#include "include/output.glsl"

layout(constant_id = 50) const uint THREAD_M = 4;
layout(constant_id = 51) const uint THREAD_N = 4;
layout(constant_id = 52) const uint TILE_K = 32;

const uint ROW_LANES = TILE_M / THREAD_M, COLUMN_LANES = TILE_N / THREAD_N, STEP_UNITS = TILE_K / 32;
const uint A_ITEMS = STEP_UNITS * TILE_M, B_ITEMS = STEP_UNITS * TILE_N;
const uint A_LOADS = CEIL_DIV(A_ITEMS, THREADS), B_LOADS = CEIL_DIV(B_ITEMS, THREADS);

// [part of 16 values][unit][line]
shared uvec4 a_bytes[2][A_ITEMS];
shared uvec4 b_bytes[2][B_ITEMS];
uvec4 next_b[B_LOADS][3];

#ifdef REAL_I32
uvec4 next_a[A_LOADS][2];

void fetch(Tile tile, uint first_unit) {
    FOR_ITEMS(A_ITEMS) UNROLLED(part, 2) {
        next_a[i][part] = chunk_of_a(tile.matrix, tile.row + ITEM % TILE_M, 2 * (first_unit + ITEM / TILE_M) + part);
    }
    FOR_ITEMS(B_ITEMS) UNROLLED(part, 2) {
        uint column = b_column(tile, ITEM % TILE_N);
        next_b[i][part] = chunk_of_b(tile.batch, column, 2 * (first_unit + ITEM / TILE_N) + part);
    }
}

void share() {
    FOR_ITEMS(A_ITEMS) UNROLLED(part, 2) a_bytes[part][ITEM] = next_a[i][part];
    FOR_ITEMS(B_ITEMS) UNROLLED(part, 2) b_bytes[part][ITEM] = next_b[i][part];
}
#else
shared vec2 a_factors[32 / SUB_BLOCK][A_ITEMS];
shared vec4 b_factors[B_ITEMS];
Unit next_a[A_LOADS];

void fetch(Tile tile, uint first_unit) {
    FOR_ITEMS(A_ITEMS) {
        next_a[i] = load_unit(tile.matrix, tile.row + ITEM % TILE_M, first_unit + ITEM / TILE_M);
    }
    FOR_ITEMS(B_ITEMS) UNROLLED(part, 3) {
        uint unit = first_unit + ITEM / TILE_N, column = min(b_column(tile, ITEM % TILE_N), N - 1);
        next_b[i][part] = unit < UNITS ? b_chunks[((tile.batch * UNITS + unit) * 3 + part) * N + column] : uvec4(0);
    }
}

void share() {
    FOR_ITEMS(A_ITEMS) {
        UNROLLED(part, 2) {
            uvec4 bytes;
            UNROLLED(j, 4) bytes[j] = biased_quad(next_a[i], 4 * part + j);
            // The top bit of each byte keeps the subtraction from borrowing from its neighbour.
            if (BYTE_BIAS != 0) bytes = bytes + (0x80u - BYTE_BIAS) * 0x01010101u ^ 0x80808080u;
            a_bytes[part][ITEM] = bytes;
        }
        UNROLLED(part, 32 / SUB_BLOCK) a_factors[part][ITEM] = scale_and_min(next_a[i], part);
    }
    FOR_ITEMS(B_ITEMS) {
        UNROLLED(part, 2) b_bytes[part][ITEM] = next_b[i][part];
        b_factors[ITEM] = uintBitsToFloat(next_b[i][2]);
    }
}
#endif

Sum sums[THREAD_M][THREAD_N];

// One sub-block of one unit: `first_row` and `first_column` are this invocation's items in the tiles.
void multiply(uint sub_block, uint first_row, uint first_column) {
    const uint PARTS = SUB_BLOCK / 16;
    uvec4 a[THREAD_M][PARTS];
    UNROLLED(r, THREAD_M) UNROLLED(p, PARTS) a[r][p] = a_bytes[sub_block + p][first_row + r * ROW_LANES];
    UNROLLED(c, THREAD_N) {
        uint column = first_column + c * COLUMN_LANES;
        uvec4 b[PARTS];
        UNROLLED(p, PARTS) b[p] = b_bytes[sub_block + p][column];
        UNROLLED(r, THREAD_M) {
#ifdef REAL_I32
            UNROLLED(p, PARTS) sums[r][c] = add_dots(sums[r][c], a[r][p], b[p]);
#else
            int dots = 0;
            UNROLLED(p, PARTS) dots = add_dots(dots, a[r][p], b[p]);
            vec2 of_a = a_factors[sub_block][first_row + r * ROW_LANES];
            vec4 of_b = b_factors[column];
            sums[r][c] += of_a.x * of_b.z * float(dots);
            if (HAS_MIN) sums[r][c] -= of_a.y * (PARTS == 2 ? of_b.x + of_b.y : of_b[sub_block]);
#endif
        }
    }
}

void main() {
    Tile tile = this_tile(CEIL_DIV(K, TILE_K));
    if (is_spare(tile)) return;
    uvec2 lane = lane_in_tile(ROW_LANES, COLUMN_LANES);
    UNROLLED(r, THREAD_M) UNROLLED(c, THREAD_N) sums[r][c] = Sum(0);

    share_table();
    fetch(tile, tile.first_step * STEP_UNITS);
    for (uint step = tile.first_step; step < tile.end_step; step++) {
        share();
        barrier();
        fetch(tile, (step + 1) * STEP_UNITS);
        [[dont_unroll]] for (uint unit = 0; unit < STEP_UNITS; unit++) {
            UNROLLED(sub_block, 32 / SUB_BLOCK) multiply(sub_block, unit * TILE_M + lane.x, unit * TILE_N + lane.y);
        }
        barrier();
    }
    UNROLLED(c, THREAD_N) UNROLLED(r, THREAD_M) {
        store_sum(tile, r * ROW_LANES + lane.x, c * COLUMN_LANES + lane.y, sums[r][c]);
    }
}
