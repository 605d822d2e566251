// What a kernel takes after a, b and c, and how a routed product's slots become tiles of columns.
//
// In a routed product, N counts the columns of as many tiles as any routing can need. Each tile has one
// expert, and its columns are slots of that expert and then padding. Without SORTED, tile t is slot t alone.

#if !EXPERTS
#define EXPERTS 0
#define B_COLUMNS N
#define C_COLUMNS N
#endif
#ifndef A_BATCH
#define A_BATCH BATCH
#endif
#define A_MATRICES (EXPERTS ? EXPERTS : A_BATCH)
#define UNUSED_SLOT (-1)
#define NO_TILE (-2)  // Every tile after one of these is one too.
#define PADDING (-1)

// With SORTED, `route` holds each tile's expert and then each column's slot. Any buffer stands in for a
// table that the case lacks.
#define TABLE_PARAMETERS global const int *ids, global const int *route, global const float *restrict bias
#define TABLES {ids, route, bias}
typedef struct {
    global const int *ids, *route;
    global const float *bias;
} tables;

INLINE int expert_of(tables with, int tile) {
#if SORTED
    return with.route[tile];
#else
    return EXPERTS ? with.ids[tile] : 0;
#endif
}

// Which column of C this one is.
INLINE int slot_of(tables with, int column) {
#if SORTED
    return with.route[N / TILE_N + column];
#else
    return !EXPERTS ? column : column % TILE_N ? PADDING : column / TILE_N;
#endif
}

// Which column of B this one is. Padding lies past the last.
INLINE int source_of(tables with, int column) {
    const int slot = slot_of(with, column);
    return EXPERTS && slot == PADDING ? B_COLUMNS : slot / (C_COLUMNS / B_COLUMNS);
}

#if SORTED
#define BINS (EXPERTS + 1)  // Unused slots have the last.
#define BIN_OF(id) ((id) == UNUSED_SLOT ? EXPERTS : (id))
#define RUN_BINS 32
#define EACH_OF_MINE(index, count) for (int index = get_local_id(0); index < (count); index += SORT_ITEMS)

// One work-group counts each expert's slots, gives it its tiles, and deals the slots into them in any order.
kernel __attribute__((reqd_work_group_size(SORT_ITEMS, 1, 1)))
void sort_slots(global const int *ids, global int *route) {
    SHARED int loads[BINS], next_column[BINS], run_tiles[CEIL_DIV(BINS, RUN_BINS)];
    LET_NEXT_LAUNCH_START();
    EACH_OF_MINE(bin, BINS) loads[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    WAIT_FOR_EARLIER_LAUNCHES();
    EACH_OF_MINE(slot, C_COLUMNS) atomic_inc(&loads[BIN_OF(ids[slot])]);
    EACH_OF_MINE(place, N / TILE_N + N) route[place] = place < N / TILE_N ? NO_TILE : PADDING;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    EACH_OF_MINE(run, CEIL_DIV(BINS, RUN_BINS)) {
        int tiles = 0;
        UNROLL_ON_GPU for (int place = 0; place < RUN_BINS; place++) {
            const int bin = run * RUN_BINS + place;
            if (bin < BINS) next_column[bin] = tiles * TILE_N, tiles += CEIL_DIV(loads[bin], TILE_N);
        }
        run_tiles[run] = tiles;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF_MINE(bin, BINS)
        for (int run = 0; run < bin / RUN_BINS; run++) next_column[bin] += run_tiles[run] * TILE_N;
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH_OF_MINE(slot, C_COLUMNS) {
        const int id = ids[slot], column = atomic_inc(&next_column[BIN_OF(id)]);
        route[N / TILE_N + column] = slot;
        if (column % TILE_N == 0) route[column / TILE_N] = id;
    }
}
#endif
