// How a team of wgmma.cl stores a fragment: 64 rows from `row` of the tile, and every column.

#define LEADS_STORES(warp) ((warp) % 4 == 1)  // It neither makes the signals nor starts the copies.

#if STORES_BOXES
// The team leaves 16-bit sums in shared memory, and the copy engine takes them to C during the next tile. A box is
// 64 rows, which are 128 bytes, of BOX_COLUMNS columns.
#define BOX_BYTES (BOX_COLUMNS * 128)

INLINE uint finished_pair(work mine, int row, const accumulator *sums) {
    row = min(row, M - 1);
    return finish(sums[0], 0, mine.with, 0, row) | (uint)finish(sums[1], 0, mine.with, 0, row) << 16;
}

INLINE void store_fragment(global output *c, shared_address boxes, global const uchar *map, work mine, uint warp,
                           int row, const accumulator *sums) {
    const shared_address box = boxes + warp / 4 * BOX_BYTES;
    const int upper = mine.row + row + warp % 4 * 16 + LANE / 4;
    const bool leads = LEADS_STORES(warp) && LANE == 0;
    UNROLL for (int first = 0; first < TILE_N; first += BOX_COLUMNS) {
        if (leads) wait_for_stored_boxes();
        team_barrier(warp / 4);
        UNROLL for (int j = 0; j < BOX_COLUMNS; j += 16) {
            uint pairs[4];
            UNROLL for (int i = 0; i < 4; i++)
                pairs[i] = finished_pair(mine, upper + i % 2 * 8, sums + (first + j) / 2 + 2 * i);
            store_transposed(box + chunk_offset(j + LANE / 16 * 8 + LANE % 8, warp % 4 * 2 + LANE / 8 % 2),
                             vload4(0, pairs));
        }
        publish_shared();
        team_barrier(warp / 4);
        if (leads) store_box(map, box, 2 * (mine.row + row), mine.column + first, mine.batch);
    }
}
#else
#define BOX_BYTES 0

// Lanes g and g + 1 trade sums, so that one holds neighbours in C from the upper half and the other from the
// lower.
INLINE void store_fragment(global output *c, shared_address boxes, global const uchar *map, work mine, uint warp,
                           int row, const accumulator *sums) {
    const bool lower = LANE / 4 % 2;
    row += mine.row + warp % 4 * 16 + LANE / 8 * 2 + 8 * lower;
    int slots[TILE_N / 4];
    find_slots(slots, mine, 0, TILE_N);
    UNROLL for (int j = 0; j < TILE_N / 4; j++) {
        const accumulator above = sums[j / 2 * 4 + j % 2], below = sums[j / 2 * 4 + 2 + j % 2];
        const accumulator traded = JOIN(as_, STORED(ACC_TYPE))(swap_lanes(as_uint(lower ? above : below), 4));
        store2(c, mine, row, slots[j], lower ? traded : above, lower ? below : traded);
    }
}
#endif
