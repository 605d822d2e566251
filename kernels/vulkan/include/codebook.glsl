// The formats whose codes are indexes into a grid. A unit's `crumbs`, `top_bits` and `scales`, as far as it has
// them, are one string of bits: the indexes, the signs or nudges, and the halved scales.
layout(constant_id = 66) const uint ENTRY_VALUES = 0;
layout(constant_id = 67) const uint INDEX_BITS = 0;
layout(constant_id = 68) const uint SIGN_BITS = 0;
layout(constant_id = 69) const uint NUDGED_VALUES = 0;
layout(constant_id = 70) const uint SCALE_BITS = 0;
layout(constant_id = 71) const uint LEVEL_SHIFT = 0;
layout(constant_id = 72) const uint GRID_OFFSET = 0;

const bool HAS_CODEBOOK = ENTRY_VALUES != 0;
const uint FIRST_SIGN = (ENTRY_VALUES == 4 ? 8 : 4) * INDEX_BITS;
const uint FIRST_SCALE = FIRST_SIGN + (SIGN_BITS != 0 ? 4 * SIGN_BITS : NUDGED_VALUES == 8 ? 4u : 1u);

uint word_of(Unit unit, uint word) {
    return word >= BITS ? unit.scales : word >= (BITS & 2u) ? unit.top_bits : unit.crumbs[word % 2];
}

uint bits_of(Unit unit, uint first, uint count) {
    uint bits = word_of(unit, first / 32) >> first % 32;
    if (first % 32 + count > 32) bits |= word_of(unit, first / 32 + 1) << 32 - first % 32;
    return bits & (1u << count) - 1;
}

float codebook_scale(Unit unit, uint sub_block) {
    return float(2 * bits_of(unit, FIRST_SCALE + sub_block * SCALE_BITS, SCALE_BITS) + 1) / float(1u << LEVEL_SHIFT);
}

// Four bytes, each 128 above its level. The grid's are so already, with any upward nudge.
uint codebook_quad(Unit unit, uint quad) {
    uint index = bits_of(unit, (ENTRY_VALUES == 4 ? quad : quad / 2) * INDEX_BITS, INDEX_BITS);
    uint levels = 0x81818181u;
    if (ENTRY_VALUES == 4) levels = a_words[GRID_OFFSET / 4 + index];
    else if (INDEX_BITS != 0) levels = a_pairs[GRID_OFFSET / 8 + index][quad % 2];
    if (SIGN_BITS == 0)
        return levels - bits_of(unit, FIRST_SIGN + (NUDGED_VALUES == 8 ? quad / 2 : 0), 1) * 0x02020202u;
    uint signs = bits_of(unit, FIRST_SIGN + quad / 2 * SIGN_BITS, SIGN_BITS);
    if (SIGN_BITS == 7) signs |= uint(bitCount(signs)) << 7;
    // The product moves each of four bits to a byte of its own. No level is 0, so no negation carries.
    uint negated = (signs >> quad % 2 * 4 & 15u) * 0x00204081u & 0x01010101u;
    return (levels ^ negated * 255) + negated;
}
