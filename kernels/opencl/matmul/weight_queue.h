// A lane's weights for the next PREFETCH steps wait in shared memory. Each lane copies just what it will read
// itself, so no warp waits for another. Registers cannot do this job, because the assembler makes a loop wait
// for all of its loads at once.

// The queue is [step][unit][part][item]. The parts are the two planes of codes, and 8 bytes for d and the fields.
#define QUEUED_UNIT_BYTES (ITEMS * (4 * BITS + 8))
#define QUEUED_STEP_BYTES (2 * FRAGMENTS * QUEUED_UNIT_BYTES)
#define next_entry(entry) ((entry) == PREFETCH - 1 ? 0 : (entry) + 1)

// `before` counts the bytes of the earlier parts. The smallest copy is a word, so a part of 2 bytes comes with
// its neighbour.
INLINE shared_address queued_part(shared_address units, int before, int bytes) {
    return units + before * ITEMS + (uint)get_local_id(0) * max(bytes, 4);
}

// The part lies at `place + offset`. A loop keeps the first of these, and the second is the same across a warp.
INLINE void queue_part(shared_address units, int before, int bytes, global const uchar *a, size_t place, size_t offset) {
    if (bytes == 2) place = (place + offset % 4) / 4 * 4, offset = offset / 4 * 4;
    copy_words(queued_part(units, before, bytes), a + place + offset, CEIL_DIV(bytes, 4));
}

INLINE void take_part(uint *words, shared_address units, int before, int bytes, size_t place) {
    if (bytes == 2) words[0] = load_short(queued_part(units, before, bytes) + (uint)place % 4);
    else load_words(words, queued_part(units, before, bytes), bytes / 4);
}

INLINE unit_places find_lane_unit(work mine, int warp_row, int i, int step, bool may_be_narrow) {
    return find_unit(mine.matrix, row_of_lane(mine, warp_row, i / 2, i % 2), step * 4 + LANE % 4, may_be_narrow);
}

INLINE void queue_panel(shared_address entry, global const uchar *a, work mine, int warp_row, int step, bool is_narrow) {
    const unit_places on = panel_offsets(is_narrow ? 0 : step);
    UNROLL for (int i = 0; i < 2 * FRAGMENTS; i++) {
        const unit_places at = find_lane_unit(mine, warp_row, i, is_narrow ? step : 0, is_narrow);
        const shared_address units = entry + i * QUEUED_UNIT_BYTES;
        queue_part(units, 0, 4 * FIRST_BITS, a, at.first, on.first);
        queue_part(units, 4 * FIRST_BITS, 4 * SECOND_BITS, a, at.second, on.second);
        queue_part(units, 4 * BITS, D_BYTES, a, at.d, on.d);
        queue_part(units, 4 * BITS + 4, 2 * HAS_SCALES, a, at.fields, on.fields);
    }
}

// The addresses of whole panels take far fewer instructions.
INLINE void queue_weights(shared_address entry, global const uchar *a, work mine, int warp_row, int step) {
    if (step >= mine.end_step) return;
    if (UNITS % 4 && step == STEPS - 1) queue_panel(entry, a, mine, warp_row, STEPS - 1, true);
    else queue_panel(entry, a, mine, warp_row, step, false);
}

INLINE weights take_weights(shared_address entry, global const uchar *a, work mine, int warp_row, int step) {
    weights taken;
    UNROLL for (int i = 0; i < 2 * FRAGMENTS; i++) {
        const unit_places at = find_lane_unit(mine, warp_row, i, step, true);
        const shared_address units = entry + i * QUEUED_UNIT_BYTES;
        unit *codes = &taken.rows[i / 2][i % 2];
        uint factors[2] = {0, 0};
        take_part(codes->first, units, 0, 4 * FIRST_BITS, at.first);
        take_part(codes->second, units, 4 * FIRST_BITS, 4 * SECOND_BITS, at.second);
        take_part(factors, units, 4 * BITS, D_BYTES, at.d);
        take_part(factors + 1, units, 4 * BITS + 4, 2 * HAS_SCALES, at.fields);
        codes->d = factors[0], codes->fields = factors[1], codes->grid = a;
    }
    return taken;
}
