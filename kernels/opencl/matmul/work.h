// Which part of the product a work-group computes, and how its sums reach C.
// The launch is one-dimensional, as only the first dimension is unlimited on every device.

#include "types.h"

// A tile's columns are so far apart. With 2, one tile has the even ones of a stretch and the next the odd.
#ifndef COLUMN_STEP
#define COLUMN_STEP 1
#endif
#define STRETCH_N (COLUMN_STEP * TILE_N)
#define TILES_M CEIL_DIV(M, TILE_M)
#define TILES_N (COLUMN_STEP * CEIL_DIV(N, STRETCH_N))
// Groups that run together cover a band of so many tile rows, and find each other's operands in cache.
#define BAND_TILES (TILES_N == 1 ? TILES_M : 8)

typedef struct {
    int row, column;  // of the tile's first element
    int batch, split;
    int first_step, end_step;  // its share of k
} work;

#define WORKS ((uint)TILES_M * TILES_N * SPLIT_K * BATCH)

INLINE work find_work(uint number, uint steps) {
    const uint tiles = (uint)TILES_M * TILES_N, tile = number % tiles, product = number / tiles;
    const uint band_start = tile / (BAND_TILES * TILES_N) * BAND_TILES;
    const uint band_tiles = TILES_M % BAND_TILES ? min((uint)BAND_TILES, TILES_M - band_start) : BAND_TILES;
    const uint in_band = tile % (BAND_TILES * TILES_N);
    work mine;
    mine.row = (band_start + in_band % band_tiles) * TILE_M;
    mine.column = in_band / band_tiles / COLUMN_STEP * STRETCH_N + in_band / band_tiles % COLUMN_STEP;
    mine.split = product % SPLIT_K;
    mine.batch = BATCH == 1 ? 0 : product / SPLIT_K;
    mine.first_step = (ulong)steps * mine.split / SPLIT_K;
    mine.end_step = (ulong)steps * (mine.split + 1) / SPLIT_K;
    return mine;
}

INLINE STORED(C_TYPE) finish(accumulator sum, global const STORED(C_TYPE) *old) {
    return ROUND(C_TYPE, BETA == 0 ? ALPHA * sum : ALPHA * sum + BETA * WIDEN(C_TYPE, *old));
}

// With k split, the kernel's output is [split][batch][n][m] partial sums, which `reduce` adds into C.
#if SPLIT_K > 1
#define OUTPUT_TYPE ACC_TYPE
#define OUTPUT_STRIDE M
#define OUTPUT_VALUE(sum, old) (sum)

kernel void reduce(global const accumulator *restrict partial, global STORED(C_TYPE) *restrict c) {
    LET_NEXT_LAUNCH_START();
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t index = get_global_id(0), count = (size_t)BATCH * N * M;
    if (index >= count) return;
    accumulator sum = 0;
    UNROLL for (int split = 0; split < SPLIT_K; split++) sum += partial[split * count + index];
    c += LDC == M ? index : index / M * LDC + index % M;
    *c = finish(sum, c);
}
#else
#define OUTPUT_TYPE C_TYPE
#define OUTPUT_STRIDE LDC
#define OUTPUT_VALUE finish
#endif
typedef STORED(OUTPUT_TYPE) output;

INLINE global output *output_at(global output *c, work mine, int row, int column) {
    return c + (((size_t)mine.split * BATCH + mine.batch) * N + column) * OUTPUT_STRIDE + row;
}

INLINE bool inside(int row, int column) {
    return (M % TILE_M == 0 || row < M) && (N % STRETCH_N == 0 || column < N);
}

INLINE void store(global output *c, work mine, int row, int column, accumulator sum) {
    c = output_at(c, mine, row, column);
    if (inside(row, column)) *c = OUTPUT_VALUE(sum, c);
}

// Two neighbours in a column, from an even row.
INLINE void store2(global output *c, work mine, int row, int column, accumulator first, accumulator second) {
    if (M % 2 || OUTPUT_STRIDE % 2) {
        store(c, mine, row, column, first);
        store(c, mine, row + 1, column, second);
    } else if (inside(row, column)) {
        typedef JOIN(STORED(OUTPUT_TYPE), 2) output2;
        c = output_at(c, mine, row, column);
        *(global output2 *)c = VECTOR(output2)(OUTPUT_VALUE(first, c), OUTPUT_VALUE(second, c + 1));
    }
}
