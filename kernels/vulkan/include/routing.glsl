// The sizes of a routed product, and the table that sort.comp writes for it.
// A slot is one token's use of one expert, and a column of C. A dense product has no experts.
layout(constant_id = 60) const uint EXPERTS = 0;
// So many slots in a row read the same column of B.
layout(constant_id = 61) const uint B_SHARES = 1;
// No routing needs more tiles along n than this.
layout(constant_id = 62) const uint MOST_TILES = 1;

const bool ROUTED = EXPERTS != 0;
const uint C_COLUMNS = N * B_SHARES;
// The id -1.
const uint UNUSED = 0xffffffffu;

// The table starts with two words for each tile: its expert, and its number of slots, which is 0 if this
// routing does not need the tile. Then each tile has TILE_N words for its slots.
const uint FIRST_SLOT = 2 * MOST_TILES;
