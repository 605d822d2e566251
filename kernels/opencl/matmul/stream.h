// Which pieces of the product a group takes, one in each turn. Unless GROUPS_STAY it has one turn, and without
// STREAM_K every piece is a work of work.h. After the last turn, the piece has no steps.
//
// Stream-K: tiles that would not fill the last wave are shared out by steps, so that all groups end together. The
// groups take WHOLE_WAVES tiles each. The steps of the other tiles are then laid end to end, and each group has an
// equal stretch of them. A cluster counts as one group, and its tiles as one tile.
//
// A group works through its stretch backwards, one piece of a tile after another. So a piece that does not end its
// tile comes first, and its sums are handed over early. The group that ends the tile adds them to its own. It waits
// only for groups that were launched before it.

#if STREAM_K
#define STREAMS (STREAM_GROUPS / CLUSTER)
#define STREAM (get_group_id(0) / CLUSTER)
#define STREAMED_STEPS ((ulong)(WORKS / CLUSTER - WHOLE_WAVES * STREAMS) * STEPS)
#define STRETCH_START(stream) (int)(STREAMED_STEPS * (stream) / STREAMS)
#define STREAM_OF(step) (uint)((((step) + 1ul) * STREAMS - 1) / STREAMED_STEPS)

INLINE work find_piece(tables with, int turn) {
    const int start = STRETCH_START(STREAM), end = STRETCH_START(STREAM + 1);
    const int streamed = (end - 1) / STEPS - (turn - WHOLE_WAVES);
    const int tile = turn < WHOLE_WAVES ? turn * STREAMS + STREAM : WHOLE_WAVES * STREAMS + max(streamed, 0);
    work piece = find_work(with, tile * CLUSTER + get_group_id(0) % CLUSTER, STEPS);
    if (turn < WHOLE_WAVES) return piece;
    piece.first_step = max(start - streamed * STEPS, 0), piece.end_step = min(end - streamed * STEPS, STEPS);
    return piece;
}

// The buffer has a flag for each item of the launch, and then sums as [group][quad][item].
#define QUADS (FRAGMENTS * TILE_N / 8)

INLINE global uint *flag_of(global uint *handed, uint group) { return handed + group * ITEMS + get_local_id(0); }

INLINE global float4 *quad_of(global uint *handed, uint group, int quad) {
    return (global float4 *)(handed + STREAM_GROUPS * ITEMS) + (group * QUADS + quad) * ITEMS + get_local_id(0);
}

// A call leaves every flag lowered again.
INLINE void lower_flags(global uint *handed) {
    for (uint i = get_local_id(0); i < STREAM_GROUPS * ITEMS; i += get_local_size(0)) handed[i] = 0;
}

INLINE void hand_over(global uint *handed, const float *sums) {
    UNROLL for (int quad = 0; quad < QUADS; quad++) *quad_of(handed, get_group_id(0), quad) = vload4(quad, sums);
    raise_flag(flag_of(handed, get_group_id(0)));
}

// The piece that starts the tile is added first, while any that is the whole of a stretch is still on its way.
INLINE void add_handed_sums(float *sums, global uint *handed, int earlier_steps) {
    NO_UNROLL for (uint stream = STREAM_OF(STRETCH_START(STREAM) - earlier_steps); stream < STREAM; stream++) {
        const uint group = stream * CLUSTER + get_group_id(0) % CLUSTER;
        wait_for_flag(flag_of(handed, group));
        UNROLL for (int quad = 0; quad < QUADS; quad++) {
            const float4 four = *quad_of(handed, group, quad);
            sums[4 * quad] += four.x, sums[4 * quad + 1] += four.y;
            sums[4 * quad + 2] += four.z, sums[4 * quad + 3] += four.w;
        }
        *flag_of(handed, group) = 0;
    }
}
#else
INLINE work find_piece(tables with, int turn) {
    const uint number = turn * get_num_groups(0) + get_group_id(0);
    work piece = find_work(with, number, STEPS);
    if (GROUPS_STAY && number >= WORKS) piece.end_step = 0;
    return piece;
}

#define lower_flags(handed)
#define hand_over(handed, sums)
#define add_handed_sums(sums, handed, earlier_steps)
#endif
