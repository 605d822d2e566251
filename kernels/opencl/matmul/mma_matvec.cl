// Block formats by a few columns, in one launch. Each warp has the whole tile and every WARPS-th step of k,
// and the warps' sums meet in shared memory. A warp converts its own share of B, which passes through shared
// memory into the order of the fragments.
//
// A warp fetches only one step ahead, because the assembler makes a loop wait for all of its loads at once.
// So memory is kept busy by the number of warps.

#define FRAGMENTS (TILE_M / 16)
#include "fragments.h"

#define COLUMN_GROUPS CEIL_DIV(TILE_N, 8)
// A step of B is [pair of slices][column][unit], in chunks of 16 bytes. Two spare ones spread it over the banks.
#define PAIR_CHUNKS (4 * TILE_N + 2)

// The plan counts on so many groups fitting on a unit.
#if CUDA && FITTING_GROUPS > 1
#undef KERNEL
#define KERNEL kernel __launch_bounds__(ITEMS, FITTING_GROUPS)
#endif

typedef STORED4(B_TYPE) b_quad;

// Lane l has quad l of the step, in each column.
INLINE void fetch_quads(b_quad *quads, global const b_element *b, const int *sources, int step) {
    UNROLL for (int j = 0; j < TILE_N; j++)
        quads[j] = stored_along_k_B(b, sources[j], step * 128 + LANE * 4, EXPERTS || N % TILE_N || K % 128);
}

INLINE void stage_quads(local uint4 *stage, const b_quad *quads) {
    warp_barrier();
    UNROLL for (int j = 0; j < TILE_N; j++)
        ((local uint2 *)(stage + LANE % 8 / 2 * PAIR_CHUNKS + 4 * j + LANE / 8))[LANE % 2] =
            paired_halves(widen_B(quads[j]));
    warp_barrier();
}

INLINE void multiply_step(float sums[FRAGMENTS][4 * COLUMN_GROUPS], const weights *step,
                          local const uint4 *stage) {
    UNROLL for (int pair = 0; pair < 4; pair++) {
        uint4 columns[COLUMN_GROUPS];
        UNROLL for (int j = 0; j < COLUMN_GROUPS; j++)
            columns[j] = stage[pair * PAIR_CHUNKS + 4 * min(8 * j + (int)LANE / 4, TILE_N - 1) + LANE % 4];
        UNROLL for (int odd = 0; odd < 2; odd++)
            UNROLL for (int i = 0; i < FRAGMENTS; i++) {
                const uint4 rows = decoded_fragment(step, i, 2 * pair + odd);
                UNROLL for (int j = 0; j < COLUMN_GROUPS; j++)
                    mma(&sums[i][4 * j], rows, odd ? columns[j].z : columns[j].x,
                        odd ? columns[j].w : columns[j].y);
            }
    }
}

// A warp leaves its sums where it staged B, as [column][row].
INLINE void leave_sums(local float *place, float sums[FRAGMENTS][4 * COLUMN_GROUPS]) {
    warp_barrier();
    UNROLL for (int i = 0; i < FRAGMENTS; i++)
        UNROLL for (int j = 0; j < 4 * COLUMN_GROUPS; j++) {
            const int column = j / 4 * 8 + LANE % 4 * 2 + j % 2, row = 16 * i + LANE / 4 * 2 + j / 2 % 2;
            if (column < TILE_N) place[column * TILE_M + row] = sums[i][j];
        }
}

KERNEL void matmul(global const uchar *restrict a, global const b_element *restrict b,
                   global output *restrict c, TABLE_PARAMETERS) {
    SHARED uint4 stages[WARPS][4 * PAIR_CHUNKS];
    if (STARTS_EARLY) LET_NEXT_LAUNCH_START();
    if (EXPERTS) WAIT_FOR_EARLIER_LAUNCHES();
    TAKE_WORK(STEPS);
    const int warp = WARP, first_step = mine.first_step + warp;
    weights coming = fetch_weights(a, mine, 0, first_step);
    WAIT_FOR_EARLIER_LAUNCHES();

    int sources[TILE_N];
    UNROLL for (int j = 0; j < TILE_N; j++) sources[j] = source_of(with, mine.column + j);
    b = batch_B(b, mine.batch);
    b_quad quads[TILE_N];
    if (first_step < mine.end_step) fetch_quads(quads, b, sources, first_step);
    float sums[FRAGMENTS][4 * COLUMN_GROUPS] = {{0}};
#if TILE_M < 64
    // The weights take longest to arrive, so they are asked for first. With a branch round the loads, the assembler
    // would wait for them among the products, so the last step stands apart.
    NO_UNROLL for (int step = first_step + WARPS; step < mine.end_step; step += WARPS) {
        const weights present = coming;
        coming = fetch_weights(a, mine, 0, step);
        stage_quads(stages[warp], quads);
        fetch_quads(quads, b, sources, step);
        warp_barrier();  // Or else the assembler moves the loads past the products, to save registers.
        multiply_step(sums, &present, stages[warp]);
    }
    if (first_step < mine.end_step) {
        stage_quads(stages[warp], quads);
        multiply_step(sums, &coming, stages[warp]);
    }
#else
    // The tallest tile leaves no registers to spare, and is mostly faster in this order.
    NO_UNROLL for (int step = first_step; step < mine.end_step; step += WARPS) {
        const weights present = coming;
        stage_quads(stages[warp], quads);
        if (step + WARPS < mine.end_step) {
            fetch_quads(quads, b, sources, step + WARPS);
            coming = fetch_weights(a, mine, 0, step + WARPS);
        }
        multiply_step(sums, &present, stages[warp]);
    }
#endif

    if (!STARTS_EARLY) LET_NEXT_LAUNCH_START();  // Once every group is here, all units are about to be free.
    leave_sums((local float *)stages[warp], sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int element = get_local_id(0); element < TILE_N * TILE_M; element += ITEMS) {
        float sum = 0;
        UNROLL for (int other = 0; other < WARPS; other++) sum += ((local float *)stages[other])[element];
        store(c, mine, mine.row + element % TILE_M, slot_of(with, mine.column + element / TILE_M), sum);
    }
}
