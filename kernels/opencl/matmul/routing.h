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
    return ((volatile global const int *)with.route)[tile];  // A launch that starts early must not use its cache.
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
