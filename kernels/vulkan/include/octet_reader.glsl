// The reader of one operand. octets.glsl includes it once for each, with these macros set.

// The bits of elements k to k + 3 of the line at `start`, one load each; zeros past the end of the line.
uvec4 NAMED(gather_bits)(uint start, uint k) {
    const uint BYTES = BYTES_OF(TYPE);
    uvec4 places = uvec4(k) + uvec4(0, 1, 2, 3);
    uvec4 at = (start + min(places, K - 1) * K_STRIDE) * BYTES;
    uvec4 words = uvec4(WORDS[at.x / 4], WORDS[at.y / 4], WORDS[at.z / 4], WORDS[at.w / 4]);
    if (BYTES < 4) words = words >> at % 4 * 8 & (BYTES == 2 ? 0xffffu : 0xffu);
    return mix(uvec4(0), words, lessThan(places, uvec4(K)));
}

// The bits of a whole octet of the line, as two quads.
void NAMED(octet_bits)(uint start, uint octet, out uvec4 low, out uvec4 high) {
    // glslang 16 miscompiles two || in a row between specialization constants.
    if ((K_STRIDE - 1 | LINE_STRIDE % 8 | K % 8) != 0) {
        low = NAMED(gather_bits)(start, 8 * octet);
        high = NAMED(gather_bits)(start, 8 * octet + 4);
        return;
    }
    uint at = start / 8 + octet;
    low = high = uvec4(0);
    if (PAST_K(octet, K / 8)) return;
    if (BYTES_OF(TYPE) == 4) {
        low = CHUNKS[2 * at];
        high = CHUNKS[2 * at + 1];
    } else if (BYTES_OF(TYPE) == 2) {
        uvec4 chunk = CHUNKS[at];
        low = shorts_of(chunk.xy);
        high = shorts_of(chunk.zw);
    } else {
        uvec2 pair = PAIRS[at];
        low = bytes_of(pair.x);
        high = bytes_of(pair.y);
    }
}

Octet NAMED(octet_of)(uint start, uint octet) {
#ifdef REAL_F64
    if (TYPE == F64) {
        dvec4 quads[2];
        UNROLLED(i, 8) {
            uint k = 8 * octet + i;
            quads[i / 4][i % 4] = k < K ? packDouble2x32(PAIRS[start + k * K_STRIDE]) : 0.0lf;
        }
        return Octet(quads[0], quads[1]);
    }
#endif
    uvec4 low, high;
    NAMED(octet_bits)(start, octet, low, high);
    return Octet(decode_elements(TYPE, low), decode_elements(TYPE, high));
}

#undef NAMED
#undef TYPE
#undef LINE_STRIDE
#undef K_STRIDE
#undef CHUNKS
#undef PAIRS
#undef WORDS
