// A block format by B in bytes: integer dot products over each sub-block, whose sum is then scaled into a
// float.

#include "operands.h"
#include "dot.h"
#include "register_tile.h"

#define STEP_UNITS (TILE_K / 32)
#define QUADS (SUB_BLOCK / 4)
// Run r of a step is unit r % STEP_UNITS of row or column r / STEP_UNITS.
#define FOR_MY_RUNS(extent)                                                                            \
    UNROLL for (uint turn = 0, run = get_local_id(0); turn < TURNS(extent); turn++, run += ITEMS)      \
        if ((extent) * STEP_UNITS % ITEMS == 0 || run < (extent) * STEP_UNITS)
#define TURNS(extent) CEIL_DIV((extent) * STEP_UNITS, ITEMS)

INLINE void fetch_step(global const uchar *a, global const quantized *b, work mine, int step,
                       unit *a_runs, quantized *b_runs) {
    FOR_MY_RUNS(TILE_M)
        a_runs[turn] = fetch_unit(a, mine.matrix, mine.row + run / STEP_UNITS,
                                  step * STEP_UNITS + run % STEP_UNITS);
    FOR_MY_RUNS(TILE_N)
        b_runs[turn] = fetch_quantized(b, mine, mine.column + run / STEP_UNITS,
                                       step * STEP_UNITS + run % STEP_UNITS);
}

// `a` and `b` are not `restrict`, which would let NVIDIA's assembler sink the early fetches past the barrier.
KERNEL void matmul(global const uchar *a, global const quantized *b, global output *restrict c,
                   TABLE_PARAMETERS) {
    SHARED uint a_quads[8][STEP_UNITS][LINE_M] ALIGNED, b_quads[8][STEP_UNITS][LINE_N] ALIGNED;
    SHARED float a_scales[SUB_BLOCKS][STEP_UNITS][LINE_M] ALIGNED, b_scales[STEP_UNITS][LINE_N] ALIGNED;
    SHARED float a_mins[SUB_BLOCKS][STEP_UNITS][LINE_M] ALIGNED;
    SHARED float b_sums[SUB_BLOCKS][STEP_UNITS][LINE_N] ALIGNED;
    WAIT_FOR_EARLIER_LAUNCHES();
    const int steps = CEIL_DIV(UNITS, STEP_UNITS);
    TAKE_WORK(steps);
    float sums[ITEM_N][ITEM_M] = {{0}};
    unit a_runs[TURNS(TILE_M)];
    quantized b_runs[TURNS(TILE_N)];

    fetch_step(a, b, mine, mine.first_step, a_runs, b_runs);
    for (int step = mine.first_step; step < mine.end_step; step++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_MY_RUNS(TILE_M) {
            const int row = run / STEP_UNITS, number = run % STEP_UNITS;
            UNROLL for (int quad = 0; quad < 8; quad++)
                a_quads[quad][number][row] = signed_levels(&a_runs[turn], quad);
            UNROLL for (int sub = 0; sub < SUB_BLOCKS; sub++) {
                a_scales[sub][number][row] = scale_of(&a_runs[turn], sub);
                if (HAS_MIN) a_mins[sub][number][row] = min_of(&a_runs[turn], sub);
            }
        }
        FOR_MY_RUNS(TILE_N) {
            const int column = run / STEP_UNITS, number = run % STEP_UNITS;
            UNROLL for (int quad = 0; quad < 8; quad++)
                b_quads[quad][number][column] = quad_of(&b_runs[turn], quad);
            b_scales[number][column] = b_runs[turn].terms.x;
            UNROLL for (int sub = 0; sub < SUB_BLOCKS * HAS_MIN; sub++)
                b_sums[sub][number][column] = sum_of(&b_runs[turn], sub);
        }
        fetch_step(a, b, mine, min(step + 1, steps - 1), a_runs, b_runs);
        barrier(CLK_LOCAL_MEM_FENCE);

        NO_UNROLL for (int part = 0; part < STEP_UNITS * SUB_BLOCKS; part++) {
            const int number = part / SUB_BLOCKS, sub = part % SUB_BLOCKS;
            int dots[ITEM_N][ITEM_M] = {{0}};
            UNROLL_ON_GPU for (int quad = 0; quad < QUADS; quad++) {
                uint rows[ITEM_M], columns[ITEM_N];
                READ_LINE(uint, rows, ITEM_M, a_quads[sub * QUADS + quad][number], tile_row)
                READ_LINE(uint, columns, ITEM_N, b_quads[sub * QUADS + quad][number], tile_column)
                UNROLL for (int j = 0; j < ITEM_N; j++)
                    UNROLL for (int i = 0; i < ITEM_M; i++)
                        dots[j][i] = add_dot(dots[j][i], rows[i], columns[j]);
            }
            float rows[ITEM_M], columns[ITEM_N];
            READ_LINE(float, rows, ITEM_M, a_scales[sub][number], tile_row)
            READ_LINE(float, columns, ITEM_N, b_scales[number], tile_column)
            UNROLL for (int j = 0; j < ITEM_N; j++)
                UNROLL for (int i = 0; i < ITEM_M; i++) sums[j][i] += rows[i] * columns[j] * dots[j][i];
#if HAS_MIN
            READ_LINE(float, rows, ITEM_M, a_mins[sub][number], tile_row)
            READ_LINE(float, columns, ITEM_N, b_sums[sub][number], tile_column)
            UNROLL for (int j = 0; j < ITEM_N; j++)
                UNROLL for (int i = 0; i < ITEM_M; i++) sums[j][i] -= rows[i] * columns[j];
#endif
        }
    }
    store_tile(c, mine, sums);
}
