#version 460
// Cooperative matrices of any shape and subgroup size, loaded from shared memory. Each step decodes TILE_K
// values of both tiles there while the next are on their way to registers. Operand and Accumulator are the
// matrices' component types.
#extension GL_GOOGLE_include_directive : require
#include "include/cooperative.glsl"
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/operands.glsl"
#include "include/chunks.glsl"
#include "include/coded.glsl"
#include "include/output.glsl"

layout(constant_id = 50) const uint TILE_K = 32;
layout(constant_id = 51) const uint SUBGROUP_M = 32;
layout(constant_id = 52) const uint SUBGROUP_N = 32;
layout(constant_id = 53) const uint COOP_M = 16;
layout(constant_id = 54) const uint COOP_N = 16;
layout(constant_id = 55) const uint COOP_K = 16;

#define MatrixA coopmat<Operand, gl_ScopeSubgroup, COOP_M, COOP_K, gl_MatrixUseA>
#define MatrixB coopmat<Operand, gl_ScopeSubgroup, COOP_K, COOP_N, gl_MatrixUseB>
#define MatrixC coopmat<Accumulator, gl_ScopeSubgroup, COOP_M, COOP_N, gl_MatrixUseAccumulator>

const uint DOWN = SUBGROUP_M / COOP_M, ACROSS = SUBGROUP_N / COOP_N;
const uint SUBGROUPS = (TILE_M / SUBGROUP_M) * (TILE_N / SUBGROUP_N);
const uint STEP_CHUNKS = TILE_K / CHUNK_VALUES(B_TYPE), STEP_UNITS = TILE_K / 32;
const uint A_ITEMS = TILE_M * (A_IS_CODED ? STEP_UNITS : STEP_CHUNKS), B_ITEMS = TILE_N * STEP_CHUNKS;
const uint A_LOADS = CEIL_DIV(A_ITEMS, THREADS), B_LOADS = CEIL_DIV(B_ITEMS, THREADS);

// The tiles are [line][k], each line one chunk longer than it need be, against bank conflicts. They hold
// chunks, or pairs of words where a matrix's lines are only 8 bytes long.
#ifdef SHORT_LINES
#define Piece uvec2
#define PUT(tile, at, chunk) { uvec4 bits = chunk; tile[2 * (at)] = bits.xy; tile[2 * (at) + 1] = bits.zw; }
const uint CHUNK_PIECES = 2;
#else
#define Piece uvec4
#define PUT(tile, at, chunk) tile[at] = chunk;
const uint CHUNK_PIECES = 1;
#endif
const uint LINE_CHUNKS = STEP_CHUNKS + 1, LINE_PIECES = LINE_CHUNKS * CHUNK_PIECES;
const uint COOP_PIECES = COOP_K * CHUNK_PIECES / CHUNK_VALUES(B_TYPE);
shared Piece a_tile[TILE_M * LINE_PIECES];
shared Piece b_tile[TILE_N * LINE_PIECES];
shared Accumulator finished[SUBGROUPS * COOP_M * COOP_N];

Unit next_units[A_LOADS];
uvec4 next_a[A_LOADS], next_b[B_LOADS];

void fetch(Tile tile, uint step) {
    FOR_ITEMS(A_ITEMS) {
        uint unit = step * STEP_UNITS + ITEM / TILE_M, chunk = step * STEP_CHUNKS + ITEM % STEP_CHUNKS;
        if (A_IS_CODED) next_units[i] = load_unit(tile.matrix, tile.row + ITEM % TILE_M, unit);
        else next_a[i] = chunk_of_a(tile.matrix, tile.row + ITEM / STEP_CHUNKS, chunk);
    }
    FOR_ITEMS(B_ITEMS) {
        uint chunk = step * STEP_CHUNKS + ITEM % STEP_CHUNKS;
        next_b[i] = chunk_of_b(tile.batch, b_column(tile, ITEM / STEP_CHUNKS), chunk);
    }
}

void share() {
    FOR_ITEMS(A_ITEMS) {
        if (!A_IS_CODED) PUT(a_tile, ITEM / STEP_CHUNKS * LINE_CHUNKS + ITEM % STEP_CHUNKS, next_a[i])
#ifdef HALF_LEVELS
        if (A_IS_CODED) UNROLLED(j, 4) {
            uvec4 values = uvec4(half_quad(next_units[i], 2 * j), half_quad(next_units[i], 2 * j + 1));
            PUT(a_tile, ITEM % TILE_M * LINE_CHUNKS + ITEM / TILE_M * 4 + j, values)
        }
#endif
    }
    FOR_ITEMS(B_ITEMS) PUT(b_tile, ITEM / STEP_CHUNKS * LINE_CHUNKS + ITEM % STEP_CHUNKS, next_b[i])
}

void wait_for_subgroup() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

void main() {
    Tile tile = this_tile(CEIL_DIV(K, TILE_K));
    if (is_spare(tile)) return;
    uint first_row = gl_SubgroupID % (TILE_M / SUBGROUP_M) * SUBGROUP_M;
    uint first_column = gl_SubgroupID / (TILE_M / SUBGROUP_M) * SUBGROUP_N;
    MatrixC sums[DOWN][ACROSS];
    UNROLLED(r, DOWN) UNROLLED(c, ACROSS) sums[r][c] = MatrixC(0);

    share_table();
    fetch(tile, tile.first_step);
    for (uint step = tile.first_step; step < tile.end_step; step++) {
        share();
        barrier();
        fetch(tile, step + 1);
        UNROLLED(j, TILE_K / COOP_K) {
            MatrixA a[DOWN];
            UNROLLED(r, DOWN) {
                coopMatLoad(a[r], a_tile, (first_row + r * COOP_M) * LINE_PIECES + j * COOP_PIECES, LINE_PIECES,
                            gl_CooperativeMatrixLayoutRowMajor);
            }
            UNROLLED(c, ACROSS) {
                MatrixB b;
                coopMatLoad(b, b_tile, (first_column + c * COOP_N) * LINE_PIECES + j * COOP_PIECES, LINE_PIECES,
                            gl_CooperativeMatrixLayoutColumnMajor);
                UNROLLED(r, DOWN) sums[r][c] = coopMatMulAdd(a[r], b, sums[r][c]);
            }
        }
        barrier();
    }

    // Which invocation holds which element is not known, so each matrix passes through shared memory.
    const uint ELEMENTS = COOP_M * COOP_N, LANES = THREADS / SUBGROUPS;
    uint start = gl_SubgroupID * ELEMENTS;
    UNROLLED(c, ACROSS) UNROLLED(r, DOWN) {
        coopMatStore(sums[r][c], finished, start, COOP_M, gl_CooperativeMatrixLayoutColumnMajor);
        wait_for_subgroup();
        UNROLLED(turn, CEIL_DIV(ELEMENTS, LANES)) {
            uint i = turn * LANES + gl_SubgroupInvocationID;
            uint row = first_row + r * COOP_M + i % COOP_M, column = first_column + c * COOP_N + i / COOP_M;
            if (ELEMENTS % LANES == 0 || i < ELEMENTS) store_sum(tile, row, column, Sum(finished[start + i]));
        }
        wait_for_subgroup();
    }
}
