// Which part of the product a work-group computes, and how its sums reach C.
// The launch is one-dimensional, as only the first dimension is unlimited on every device.

#include "types.h"
#include "routing.h"
#include "sort.h"

// A tile's columns are so far apart. With 2, one tile has the even ones of a stretch and the next the odd.
#ifndef COLUMN_STEP
#define COLUMN_STEP 1
#endif
// The groups of a cluster take neighbouring tiles, so many down and so many across.
#ifndef CLUSTER_M
#define CLUSTER_M 1
#endif
#ifndef CLUSTER_N
#define CLUSTER_N 1
#endif
#define CLUSTER (CLUSTER_M * CLUSTER_N)
#define STRETCH_N (COLUMN_STEP * TILE_N)
#define TILES_M CEIL_DIV(M, TILE_M)
#define TILES_N (COLUMN_STEP * CEIL_DIV(N, STRETCH_N))
// Groups that run together cover a band of so many tile rows, and find each other's operands in cache.
#define BAND_TILES (TILES_N == 1 || EXPERTS ? TILES_M : 8)

typedef struct {
    int row, column;  // of the tile's first element
    int batch, matrix, expert, split;  // `matrix` is of A, and `expert` is 0 in a dense product
    int first_step, end_step;  // its share of k
    tables with;
} work;

#define WORKS ((uint)TILES_M * TILES_N * SPLIT_K * BATCH)

// A routed product's works end at the first one without a tile.
INLINE bool is_work(tables with, uint number) {
    return number < WORKS && (!EXPERTS || expert_of(with, number / (SPLIT_K * TILES_M)) != NO_TILE);
}

INLINE work find_work(tables with, uint number, uint steps) {
    const uint tiles = (uint)TILES_M * TILES_N;
    const uint tile = EXPERTS ? number / SPLIT_K % tiles : number % tiles;
    const uint product = EXPERTS ? number % SPLIT_K : number / tiles;
    const uint band_start = tile / (BAND_TILES * TILES_N) * BAND_TILES;
    const uint band_tiles = TILES_M % BAND_TILES ? min((uint)BAND_TILES, TILES_M - band_start) : BAND_TILES;
    const uint in_band = tile % (BAND_TILES * TILES_N);
    const uint across = in_band / CLUSTER_N / band_tiles * CLUSTER_N + in_band % CLUSTER_N;
    work mine;
    mine.row = (band_start + in_band / CLUSTER_N % band_tiles) * TILE_M;
    mine.column = across / COLUMN_STEP * STRETCH_N + across % COLUMN_STEP;
    mine.split = product % SPLIT_K;
    mine.batch = BATCH == 1 ? 0 : product / SPLIT_K;
    mine.first_step = (ulong)steps * mine.split / SPLIT_K;
    mine.end_step = (ulong)steps * (mine.split + 1) / SPLIT_K;
    mine.with = with;
    mine.expert = expert_of(with, mine.column / TILE_N);
    mine.matrix = EXPERTS ? max(mine.expert, 0) : mine.batch / (BATCH / A_BATCH);
    // The sums of unused slots are dropped, but not every kernel can do without a step.
    if (mine.expert == UNUSED_SLOT) mine.end_step = min(mine.end_step, mine.first_step + 1);
    return mine;
}

// Starts a kernel that does one work a group, by declaring `mine`.
#define TAKE_WORK(steps)                                      \
    const tables with = TABLES;                               \
    const work mine = find_work(with, get_group_id(0), steps); \
    if (mine.expert == NO_TILE) return

#if ACC_F64
#define REAL(digits) digits
#else
#define REAL(digits) digits##f
#endif

// gelu's tanh form is, like silu, x times a logistic function.
INLINE accumulator activated(accumulator x) {
#if ACTIVATION_RELU
    return x < 0 ? 0 : x;
#elif ACTIVATION_GELU
    return x / (1 + exp(-x * (REAL(1.5957691216057308) + REAL(0.07135481627260025) * x * x)));
#elif ACTIVATION_SILU
    return x / (1 + exp(-x));
#else
    return x;
#endif
}

INLINE STORED(C_TYPE) finish(accumulator sum, global const STORED(C_TYPE) *old, tables with, int expert,
                             int row) {
    if (expert == UNUSED_SLOT) return 0;
    sum = BETA == 0 ? ALPHA * sum : ALPHA * sum + BETA * WIDEN(C_TYPE, *old);
#if BIAS
    sum += UNCHANGING(with.bias[(size_t)expert * M + row]);
#endif
    return ROUND(C_TYPE, activated(sum));
}

// With k split, the kernel's output is [split][batch][n][m] partial sums, which `reduce` adds into C.
#if SPLIT_K > 1
#define OUTPUT_TYPE ACC_TYPE
#define OUTPUT_STRIDE M
#define OUTPUT_VALUE(sum, old, mine, row) (sum)

kernel void reduce(global const accumulator *restrict partial, global STORED(C_TYPE) *restrict c,
                   TABLE_PARAMETERS) {
    if (STARTS_EARLY) LET_NEXT_LAUNCH_START();
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t first = get_group_id(0) * PASS_ITEMS * REDUCED_SUMS + get_local_id(0);
    const size_t count = (size_t)BATCH * C_COLUMNS * M;
    const tables with = TABLES;
    accumulator sums[REDUCED_SUMS] = {0};
    UNROLL for (int i = 0; i < REDUCED_SUMS; i++)
        UNROLL for (int split = 0; split < SPLIT_K; split++)
            if (first + i * PASS_ITEMS < count) sums[i] += partial[split * count + first + i * PASS_ITEMS];
    UNROLL for (int i = 0; i < REDUCED_SUMS; i++) {
        const size_t index = first + i * PASS_ITEMS;
        global STORED(C_TYPE) *out = c + (LDC == M ? index : index / M * LDC + index % M);
        if (index < count) *out = finish(sums[i], out, with, EXPERTS ? ids[index / M] : 0, index % M);
    }
}
#else
#define OUTPUT_TYPE C_TYPE
#define OUTPUT_STRIDE LDC
#define OUTPUT_VALUE(sum, old, mine, row) finish(sum, old, mine.with, mine.expert, row)
#endif
typedef STORED(OUTPUT_TYPE) output;

INLINE global output *output_at(global output *c, work mine, int row, int slot) {
    return c + (((size_t)mine.split * BATCH + mine.batch) * C_COLUMNS + slot) * OUTPUT_STRIDE + row;
}

INLINE bool inside(int row, int slot) {
    return (M % TILE_M == 0 || row < M) && (EXPERTS ? slot != PADDING : N % STRETCH_N == 0 || slot < N);
}

INLINE void store(global output *c, work mine, int row, int slot, accumulator sum) {
    c = output_at(c, mine, row, slot);
    if (inside(row, slot)) *c = OUTPUT_VALUE(sum, c, mine, row);
}

// Two neighbours in a column, from an even row.
INLINE void store2(global output *c, work mine, int row, int slot, accumulator first, accumulator second) {
    if (M % 2 || OUTPUT_STRIDE % 2) {
        store(c, mine, row, slot, first);
        store(c, mine, row + 1, slot, second);
    } else if (inside(row, slot)) {
        typedef JOIN(STORED(OUTPUT_TYPE), 2) output2;
        c = output_at(c, mine, row, slot);
        *(global output2 *)c =
            VECTOR(output2)(OUTPUT_VALUE(first, c, mine, row), OUTPUT_VALUE(second, c + 1, mine, row + 1));
    }
}
