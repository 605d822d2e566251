// Sorts a routed product's slots into tiles, and writes `route`. Every one of SORT_GROUPS work-groups counts each
// expert's slots and gives it its tiles. Each then deals out the slots of its own experts, in any order, since one
// compute unit would take longer over those scattered stores than over all the rest.
#if SORTED

#define BINS (EXPERTS + 1)  // Unused slots have the last.
#define BIN_OF(id) ((id) == UNUSED_SLOT ? EXPERTS : (id))
#define IS_MY_BIN(bin) ((uint)(bin) % SORT_GROUPS == get_group_id(0))
#define RUN_BINS 32
#define RUNS CEIL_DIV(BINS, RUN_BINS)
#define EACH_OF_MINE(index, count) for (int index = get_local_id(0); index < (count); index += SORT_ITEMS)

typedef struct {
    int loads[BINS], next_column[BINS], run_tiles[RUNS];
} tally;

INLINE void sort(local tally *all, global const int *ids, global int *route) {
    global int *slots = route + N / TILE_N;
    EACH_OF_MINE(bin, BINS) all->loads[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    WAIT_FOR_EARLIER_LAUNCHES();
    _Pragma("unroll 8") EACH_OF_MINE(slot, C_COLUMNS) atomic_inc(&all->loads[BIN_OF(ids[slot])]);
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH_OF_MINE(run, RUNS) {
        int tiles = 0;
        UNROLL_ON_GPU for (int place = 0; place < RUN_BINS; place++) {
            const int bin = run * RUN_BINS + place;
            if (bin < BINS) all->next_column[bin] = tiles * TILE_N, tiles += CEIL_DIV((uint)all->loads[bin], TILE_N);
        }
        all->run_tiles[run] = tiles;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF_MINE(bin, BINS) if (IS_MY_BIN(bin)) {
        for (int run = 0; run < bin / RUN_BINS; run++) all->next_column[bin] += all->run_tiles[run] * TILE_N;
        const uint end = all->next_column[bin] + all->loads[bin];
        for (uint column = end; column < CEIL_DIV(end, TILE_N) * TILE_N; column++) slots[column] = PADDING;
    }
    int spare = get_global_id(0);
    for (int run = 0; run < RUNS; run++) spare += all->run_tiles[run] * TILE_N;
    for (; spare < N; spare += SORT_GROUPS * SORT_ITEMS) {
        slots[spare] = PADDING;
        if (spare % TILE_N == 0) route[spare / TILE_N] = NO_TILE;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("unroll 8") EACH_OF_MINE(slot, C_COLUMNS) {
        const int id = ids[slot];
        if (!IS_MY_BIN(BIN_OF(id))) continue;
        const int column = atomic_inc(&all->next_column[BIN_OF(id)]);
        slots[column] = slot;
        if (column % TILE_N == 0) route[column / TILE_N] = id;
    }
}

kernel __attribute__((reqd_work_group_size(SORT_ITEMS, 1, 1)))
void sort_slots(global const int *ids, global int *route) {
    SHARED tally all;
    if (STARTS_EARLY) LET_NEXT_LAUNCH_START();
    sort(&all, ids, route);
}
#endif
