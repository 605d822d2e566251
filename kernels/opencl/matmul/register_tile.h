// How the tiled kernels share a tile among work-items: each has ITEM_M by ITEM_N sums, in runs of four.

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
// Local arrays are [k][row or column], with four spare elements a line so that transposing spreads over the
// banks.
#define LINE_M (TILE_M + 4)
#define LINE_N (TILE_N + 4)
#define ALIGNED __attribute__((aligned(32)))

// Neighbouring items read the same rows and alternate columns, which halves the cost of NVIDIA's 16-byte
// reads.
INLINE int tile_row(int i) { return (get_local_id(0) / 2 % ITEMS_M + i / 4 * ITEMS_M) * 4 + i % 4; }

INLINE int tile_column(int j) {
    const int item = get_local_id(0);
    return (item / (2 * ITEMS_M) * 2 + item % 2 + j / 4 * ITEMS_N) * 4 + j % 4;
}

// Reads this item's `count` rows or columns from a line of a local array.
#define READ_LINE(type, values, count, line, place)                                 \
    UNROLL for (int run = 0; run < (count); run += 4) {                             \
        const JOIN(type, 4) four = *(local const JOIN(type, 4) *)&(line)[place(run)]; \
        values[run] = four.x, values[run + 1] = four.y;                             \
        values[run + 2] = four.z, values[run + 3] = four.w;                         \
    }

INLINE void store_tile(global output *c, work mine, accumulator sums[ITEM_N][ITEM_M]) {
    UNROLL for (int j = 0; j < ITEM_N; j++) {
        const int slot = slot_of(mine.with, mine.column + tile_column(j));
        UNROLL for (int i = 0; i < ITEM_M; i += 2)
            store2(c, mine, mine.row + tile_row(i), slot, sums[j][i], sums[j][i + 1]);
    }
}
