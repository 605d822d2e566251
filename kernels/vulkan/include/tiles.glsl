// The share of the product that falls to this workgroup.
#include "routing.glsl"

// So many products in a row of a batch have the same A.
layout(constant_id = 63) const uint A_SHARES = 1;
layout(constant_id = 64) const bool SORTED = false;

// The table if SORTED. Otherwise the ids themselves, and each slot is a tile of its own.
layout(binding = 3) readonly buffer Routes { uint routes[]; };

struct Tile {
    uint row, column, batch, split;
    uint first_step, end_step;
    uint matrix;  // of A
    uint expert, slots;  // if ROUTED
};

// `steps` is the length of the whole loop over k. Tiles go in bands of 8 along n, so that the workgroups
// that run together share both operands in the cache.
Tile this_tile(uint steps) {
    const uint BAND = 8, DOWN = CEIL_DIV(M, TILE_M), ACROSS = ROUTED ? MOST_TILES : CEIL_DIV(N, TILE_N);
    uint place = group_index() % (DOWN * ACROSS), layer = group_index() / (DOWN * ACROSS);
    uint band = place / (BAND * DOWN), within = place % (BAND * DOWN);
    uint width = ACROSS <= BAND ? ACROSS : min(BAND, ACROSS - band * BAND);
    uint split = layer % SPLIT_K, share = CEIL_DIV(steps, SPLIT_K);
    uint across = band * BAND + within % width, batch = ROUTED ? 0 : layer / SPLIT_K;
    Tile tile = Tile(within / width * TILE_M, across * TILE_N, batch, split, split * share,
                     min(steps, (split + 1) * share), batch / A_SHARES, 0, 0);
    if (ROUTED) {
        tile.expert = routes[SORTED ? 2 * across : across];
        tile.slots = SORTED ? routes[2 * across + 1] : 1;
        // Unused slots take no step. What a kernel fetches before its first comes from expert 0.
        if (tile.expert == UNUSED) tile.end_step = 0;
        else tile.matrix = tile.expert;
    }
    return tile;
}

// The workgroup of a tile that this routing does not need ends at once.
bool is_spare(Tile tile) { return SORTED && tile.slots == 0; }

// Where a column of the tile lies in C. Those past a tile's slots repeat the last.
uint c_column(Tile tile, uint column) {
    if (!ROUTED) return tile.column + column;
    return SORTED ? routes[FIRST_SLOT + tile.column + min(column, tile.slots - 1)] : tile.column / TILE_N;
}

uint b_column(Tile tile, uint column) { return c_column(tile, column) / B_SHARES; }

// This invocation's place in a grid of lanes. Any 32 neighbours cover 8 by 4 of it, so that they read
// little of either tile.
uvec2 lane_in_tile(uint row_lanes, uint column_lanes) {
    uint near = min(row_lanes, 8u), thread = gl_LocalInvocationID.x;
    return uvec2(thread % near + thread / (near * column_lanes) * near, thread / near % column_lanes);
}
