// Tiles in local memory and sums in registers, for every type. While one step of k is multiplied the next
// waits in registers. With INT_DOT an element is a word of four bytes along k; otherwise A and B widen to the
// accumulator.

#include "operands.h"
#include "register_tile.h"

#if INT_DOT
#include "dot.h"
#define ELEMENT uint
#define DEPTH CEIL_DIV(K, 4)
#define A_TRANSPOSED 1
#define B_TRANSPOSED 1
#define ADD_PRODUCT add_dot
typedef uint4 a_run, b_run;

// Rows are whole runs here: the host packs an operand whose own rows are not.
INLINE uint4 fetch_words(global const void *operand, int extent, int row_bytes, int batch, int line,
                         int place) {
    if (line >= extent || place >= DEPTH) return 0;
    return ((global const uint4 *)operand)[((size_t)batch * extent + line) * (row_bytes / 16) + place / 4];
}
#define FETCH_A(line, place) fetch_words(a, M, A_ROW_BYTES, mine.matrix, line, place)
#define FETCH_B(line, place) \
    fetch_words(b, B_COLUMNS, B_ROW_BYTES, mine.batch, source_of(mine.with, line), place)
#define WIDEN_A
#define WIDEN_B
#else
#define ELEMENT STORED(ACC_TYPE)
#define DEPTH K
#define A_TRANSPOSED A_K_MAJOR
#define B_TRANSPOSED B_K_MAJOR
#define ADD_PRODUCT(sum, a, b) ((a) * (b) + (sum))
#define FETCH_A(line, place) fetch_A(batch_A(a, mine.matrix), line, place, M % TILE_M || K % TILE_K)
#define FETCH_B(line, place) \
    fetch_B(batch_B(b, mine.batch), source_of(mine.with, line), place, EXPERTS || N % TILE_N || K % TILE_K)
#define WIDEN_A widen_A
#define WIDEN_B widen_B
typedef STORED4(B_TYPE) b_run;
#if A_BLOCKS
typedef unit a_run;
#else
typedef STORED4(A_TYPE) a_run;
#endif
#endif

// A run is what an item fetches at once: four elements, or a block format's unit.
#define A_RUNS (A_BLOCKS ? TILE_M : TILE_M * TILE_K / 4)
#define B_RUNS (TILE_N * TILE_K / 4)
#define FOR_MY_RUNS(runs)                                                     \
    UNROLL for (int turn = 0; turn < CEIL_DIV(runs, ITEMS); turn++)           \
        if ((runs) % ITEMS == 0 || turn * ITEMS + get_local_id(0) < (runs))

// Where a run starts in its tile, as (row or column, k). Along k, two items share a 32-byte piece of a line.
INLINE int2 run_start(int turn, int extent, bool transposed) {
    const uint run = turn * ITEMS + get_local_id(0);
    if (transposed) return VECTOR(int2)(run / 2 % extent, (run / (2 * extent) * 2 + run % 2) * 4);
    return VECTOR(int2)(run % (extent / 4) * 4, run / (extent / 4));
}

INLINE void stash_run(local ELEMENT *first, int line, bool transposed, JOIN(ELEMENT, 4) values) {
    if (transposed)
        first[0] = values.x, first[line] = values.y, first[2 * line] = values.z, first[3 * line] = values.w;
    else
        *(local JOIN(ELEMENT, 4) *)first = values;
}

INLINE void fetch_step(global const a_element *a, global const b_element *b, work mine, int step,
                       a_run *a_runs, b_run *b_runs) {
    FOR_MY_RUNS(A_RUNS) {
#if A_BLOCKS
        a_runs[turn] = fetch_unit(a, mine.matrix, mine.row + turn * ITEMS + get_local_id(0), step);
#else
        const int2 at = run_start(turn, TILE_M, A_TRANSPOSED) + VECTOR(int2)(mine.row, step * TILE_K);
        a_runs[turn] = A_TRANSPOSED ? FETCH_A(at.x, at.y) : FETCH_A(at.y, at.x);
#endif
    }
    FOR_MY_RUNS(B_RUNS) {
        const int2 at = run_start(turn, TILE_N, B_TRANSPOSED) + VECTOR(int2)(mine.column, step * TILE_K);
        b_runs[turn] = B_TRANSPOSED ? FETCH_B(at.x, at.y) : FETCH_B(at.y, at.x);
    }
}

INLINE void stash_step(local ELEMENT *a_tile, local ELEMENT *b_tile, const a_run *a_runs,
                       const b_run *b_runs) {
    FOR_MY_RUNS(A_RUNS) {
#if A_BLOCKS
        local float *row = a_tile + turn * ITEMS + get_local_id(0);
        UNROLL for (int quad = 0; quad < 8; quad++)
            stash_run(row + 4 * quad * LINE_M, LINE_M, true, decoded(&a_runs[turn], quad));
#else
        const int2 at = run_start(turn, TILE_M, A_TRANSPOSED);
        stash_run(a_tile + at.y * LINE_M + at.x, LINE_M, A_TRANSPOSED, WIDEN_A(a_runs[turn]));
#endif
    }
    FOR_MY_RUNS(B_RUNS) {
        const int2 at = run_start(turn, TILE_N, B_TRANSPOSED);
        stash_run(b_tile + at.y * LINE_N + at.x, LINE_N, B_TRANSPOSED, WIDEN_B(b_runs[turn]));
    }
}

typedef struct {
    ELEMENT rows[ITEM_M], columns[ITEM_N];
} factors;

// To and fro, so that each product reuses an operand of the last.
INLINE void add_products(accumulator sums[ITEM_N][ITEM_M], const factors *of) {
    UNROLL for (int i = 0; i < ITEM_M; i++)
        UNROLL for (int turn = 0; turn < ITEM_N; turn++) {
            const int j = i % 2 ? ITEM_N - 1 - turn : turn;
            sums[j][i] = ADD_PRODUCT(sums[j][i], of->rows[i], of->columns[j]);
        }
}

// `a` and `b` are not `restrict`, which would let NVIDIA's assembler sink the early fetches past the barrier.
KERNEL void matmul(global const a_element *a, global const b_element *b, global output *restrict c,
                   TABLE_PARAMETERS) {
    SHARED ELEMENT a_tiles[BUFFERS][TILE_K * LINE_M] ALIGNED, b_tiles[BUFFERS][TILE_K * LINE_N] ALIGNED;
    WAIT_FOR_EARLIER_LAUNCHES();
    const int steps = CEIL_DIV(DEPTH, TILE_K);
    TAKE_WORK(steps);
    accumulator sums[ITEM_N][ITEM_M] = {{0}};
    a_run a_runs[CEIL_DIV(A_RUNS, ITEMS)];
    b_run b_runs[CEIL_DIV(B_RUNS, ITEMS)];
    // Products run one k behind the reads, so that there is work to do while a step's first reads arrive.
    factors held = {{0}, {0}};

    fetch_step(a, b, mine, mine.first_step, a_runs, b_runs);
    // Each buffer then has a fixed address. OpenCL's compiler loses by it, and layout nt would pass 128 registers.
#if CUDA && BUFFERS == 2 && MUL_F32 && (A_TRANSPOSED || B_TRANSPOSED)
    _Pragma("unroll 2")
#endif
    for (int step = mine.first_step; step < mine.end_step; step++) {
        local ELEMENT *a_tile = a_tiles[step & (BUFFERS - 1)], *b_tile = b_tiles[step & (BUFFERS - 1)];
        if (BUFFERS == 1) barrier(CLK_LOCAL_MEM_FENCE);
        stash_step(a_tile, b_tile, a_runs, b_runs);
        fetch_step(a, b, mine, min(step + 1, steps - 1), a_runs, b_runs);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL_ON_GPU for (int k = 0; k < TILE_K; k++) {
            factors next;
            READ_LINE(ELEMENT, next.rows, ITEM_M, a_tile + k * LINE_M, tile_row)
            READ_LINE(ELEMENT, next.columns, ITEM_N, b_tile + k * LINE_N, tile_column)
            add_products(sums, &held);
            held = next;
        }
    }
    add_products(sums, &held);
    store_tile(c, mine, sums);
}
