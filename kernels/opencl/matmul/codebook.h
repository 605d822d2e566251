// The formats whose codes are indexes into a grid. A unit's words, and then its `fields`, are one string of
// bits: the indexes, the signs or nudges, and the halved scales.
#if ENTRY_VALUES

#define FIRST_SIGN (32 / ENTRY_VALUES * INDEX_BITS)
#if SIGN_BITS
#define FIRST_SCALE (FIRST_SIGN + 4 * SIGN_BITS)
#else
#define FIRST_SCALE (FIRST_SIGN + 32 / NUDGED_VALUES)
#endif

INLINE uint word_of(const unit *codes, int word) {
    return word < FIRST_BITS ? codes->first[word % FIRST_BITS] : word < BITS ? codes->second[0] : codes->fields;
}

INLINE uint bits_of(const unit *codes, int first, int count) {
    uint bits = word_of(codes, first / 32) >> first % 32;
    if (first % 32 + count > 32) bits |= word_of(codes, first / 32 + 1) << (32 - first) % 32u;
    return bits & ((1u << count) - 1);
}

INLINE float codebook_scale(const unit *codes, int sub_block) {
    const int odd = 2 * bits_of(codes, FIRST_SCALE + sub_block * SCALE_BITS, SCALE_BITS) + 1;
    return odd * (1.0f / (1 << LEVEL_SHIFT));
}

// Four bytes, each 128 above its level. The grid's are so already, with any upward nudge.
INLINE uint codebook_levels(const unit *codes, int quad) {
    const uint index = bits_of(codes, quad * 4 / ENTRY_VALUES * INDEX_BITS, INDEX_BITS);
#if !INDEX_BITS
    const uint levels = 0x81818181;
#elif ENTRY_VALUES == 4
    const uint levels = ((global const uint *)codes->grid)[index];
#else
    const uint2 entry = ((global const uint2 *)codes->grid)[index];
    const uint levels = quad % 2 ? entry.y : entry.x;
#endif
#if SIGN_BITS
    uint signs = bits_of(codes, FIRST_SIGN + quad / 2 * SIGN_BITS, SIGN_BITS);
    if (SIGN_BITS == 7) signs |= popcount(signs) << 7;
    // The product moves each of four bits to a byte of its own. No level is 0, so no negation carries.
    const uint negated = (signs >> quad % 2 * 4 & 15) * 0x00204081 & 0x01010101;
    return (levels ^ negated * 255) + negated;
#else
    return levels - bits_of(codes, FIRST_SIGN + quad * 4 / NUDGED_VALUES, 1) * 0x02020202;
#endif
}
#endif
