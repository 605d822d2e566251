// Reads and decodes a repacked block format, a unit at a time. README.md has the layout.
layout(constant_id = 30) const uint BITS = 8;
layout(constant_id = 31) const uint ZERO = 0;
layout(constant_id = 32) const uint SUB_BLOCK = 32;
layout(constant_id = 33) const uint BLOCK_UNITS = 1;
layout(constant_id = 34) const bool HAS_SCALES = false;
layout(constant_id = 35) const bool HAS_MIN = false;
layout(constant_id = 36) const bool D_IS_BF16 = false;
layout(constant_id = 37) const bool HAS_TABLE = false;
layout(constant_id = 38) const uint TABLE_0 = 0;  // 16 levels, as signed bytes
layout(constant_id = 39) const uint TABLE_1 = 0;
layout(constant_id = 40) const uint TABLE_2 = 0;
layout(constant_id = 41) const uint TABLE_3 = 0;
layout(constant_id = 42) const uint PANEL_ROWS = 1;
layout(constant_id = 43) const uint UNIT_GROUP = 1;
layout(constant_id = 44) const uint UPPER_OFFSET = 0;  // of the planes, in bytes
layout(constant_id = 45) const uint CRUMBS_OFFSET = 0;
layout(constant_id = 46) const uint TOP_BITS_OFFSET = 0;
layout(constant_id = 47) const uint SCALES_OFFSET = 0;
layout(constant_id = 48) const uint D_OFFSET = 0;
layout(constant_id = 49) const uint TABLE_COPIES = 1;  // more make for fewer bank conflicts
layout(constant_id = 27) const bool D_IS_F32 = false;
layout(constant_id = 28) const bool ZERO_POINTS = false;  // dmin is d times the number stored in its place
layout(constant_id = 29) const bool E4M3_CODES = false;
layout(constant_id = 65) const bool E4M3_SCALES = false;

const bool A_IS_CODED = A_TYPE == CODED;

// As loaded: nothing here waits for memory until it is decoded, so a kernel can fetch ahead.
struct Unit {
    uvec4 lower, upper;
    uvec2 crumbs;
    uint top_bits, scales, d;
};

#include "codebook.glsl"

// Rows and units past the edge repeat the last one.
Unit load_unit(uint matrix, uint row, uint unit) {
    const uint PANELS = CEIL_DIV(M, PANEL_ROWS);
    if (M % TILE_M != 0) row = min(row, M - 1);
    uint panel = matrix * PANELS + row / PANEL_ROWS, line = row % PANEL_ROWS;
    unit = min(unit, UNITS - 1);
    uint at = (panel * UNITS + unit - unit % UNIT_GROUP) * PANEL_ROWS + line * UNIT_GROUP + unit % UNIT_GROUP;
    const uint BLOCKS = CEIL_DIV(UNITS, BLOCK_UNITS);
    uint block = BLOCK_UNITS == 1 ? at : (panel * BLOCKS + unit / BLOCK_UNITS) * PANEL_ROWS + line;
    Unit loaded = Unit(uvec4(0), uvec4(0), uvec2(0), 0, 0, 0);
    if (BITS >= 4) loaded.lower = a_chunks[at];
    if (BITS == 8) loaded.upper = a_chunks[UPPER_OFFSET / 16 + at];
    if ((BITS & 2) != 0) loaded.crumbs = a_pairs[CRUMBS_OFFSET / 8 + at];
    if ((BITS & 1) != 0) loaded.top_bits = a_words[TOP_BITS_OFFSET / 4 + at];
    if (HAS_SCALES) loaded.scales = uint(a_shorts[SCALES_OFFSET / 2 + at]);
    if (D_IS_F32 && HAS_MIN) {
        uvec2 both = a_pairs[D_OFFSET / 8 + block];
        loaded.d = both.x;
        loaded.scales = both.y;
    } else if (D_IS_F32 || HAS_MIN) {
        loaded.d = a_words[D_OFFSET / 4 + block];
    } else {
        loaded.d = uint(a_shorts[D_OFFSET / 2 + block]);
    }
    return loaded;
}

// The block's d, and its dmin or its zero point.
vec2 block_factors(Unit unit) {
    if (D_IS_F32) return uintBitsToFloat(uvec2(unit.d, unit.scales));
    return D_IS_BF16 ? uintBitsToFloat(uvec2(unit.d << 16, unit.d & 0xffff0000u)) : unpackHalf2x16(unit.d);
}

// value = x * level - y, for the first (0) or second (1) 16 values of the unit.
vec2 scale_and_min(Unit unit, uint part) {
    vec2 d = block_factors(unit);
    if (ZERO_POINTS) return vec2(d.x, d.x * d.y);
    if (HAS_CODEBOOK) return vec2(d.x * codebook_scale(unit, SUB_BLOCK == 16 ? part : 0), 0);
    if (E4M3_SCALES) return vec2(d.x * unpackHalf2x16((unit.scales >> 8 * part & 0x7fu) << 7).x, 0);
    if (!HAS_SCALES) return d;
    int first_bit = SUB_BLOCK == 16 ? 8 * int(part) : 0;
    if (!HAS_MIN) return vec2(d.x * float(bitfieldExtract(int(unit.scales), first_bit, 8)), 0);
    int width = SUB_BLOCK == 16 ? 4 : 8;
    return d * vec2(bitfieldExtract(unit.scales, first_bit, width),
                    bitfieldExtract(unit.scales, first_bit + width, width));
}

// Four codes, one a byte. Not for formats with a table.
uint code_quad(Unit unit, uint quad) {
    if (HAS_CODEBOOK) return codebook_quad(unit, quad);
    if (BITS == 8) return quad < 4 ? unit.lower[quad % 4] : unit.upper[quad % 4];
    uint codes = 0;
    if (BITS >= 4) codes = unit.lower[quad / 2] >> quad % 2 * 4 & 0x0f0f0f0fu;
    if ((BITS & 2) != 0) {
        uint from = quad % 4 * 2, to = BITS & 4u, word = unit.crumbs[quad / 4];
        codes |= (from > to ? word >> (from - to) : word << (to - from)) & 0x03030303u << to;
    }
    if ((BITS & 1) != 0) {
        uint to = BITS - 1;
        codes |= (quad > to ? unit.top_bits >> (quad - to) : unit.top_bits << (to - quad)) & 0x01010101u << to;
    }
    return codes;
}

// For each byte of two codes, their two levels in the halves of a word: as f16 with HALF_LEVELS, else as bytes.
shared uint level_pairs[HAS_TABLE ? 256 * TABLE_COPIES : 1];

int table_level(uint code) {
    uint word = code < 8 ? (code < 4 ? TABLE_0 : TABLE_1) : (code < 12 ? TABLE_2 : TABLE_3);
    return bitfieldExtract(int(word), int(code % 4 * 8), 8);
}

// Every invocation calls this before it decodes.
void share_table() {
    if (!HAS_TABLE) return;
    for (uint codes = gl_LocalInvocationID.x; codes < 256; codes += THREADS) {
        ivec2 levels = ivec2(table_level(codes % 16), table_level(codes / 16));
#ifdef HALF_LEVELS
        uint pair = packHalf2x16(vec2(levels));
#else
        uint pair = uint(levels.x & 0xff | (levels.y & 0xff) << 16);
#endif
        UNROLLED(copy, TABLE_COPIES) level_pairs[codes * TABLE_COPIES + (codes + copy) % TABLE_COPIES] = pair;
    }
    barrier();
}

// The levels of a quad's values 0 and 2, then of 1 and 3.
uvec2 table_pairs(Unit unit, uint quad) {
    uint codes = unit.lower[quad / 2] >> quad % 2 * 16;
    uvec2 at = (uvec2(codes, codes >> 8) & 0xffu) * TABLE_COPIES | gl_LocalInvocationID.x % TABLE_COPIES;
    return uvec2(level_pairs[at.x], level_pairs[at.y]);
}

// Four e4m3 codes as f16 levels, in the order 0, 2, 1, 3.
uvec2 e4m3_pairs(uint codes) {
    uvec2 pairs = uvec2(codes << 8, codes);
    return pairs & 0x80008000u | pairs >> 1 & 0x3f803f80u;
}

#ifdef HALF_LEVELS
// A quad's values as f16, in the order 0, 2, 1, 3. A byte set into the mantissa of 1024 needs no conversion.
uvec2 half_quad(Unit unit, uint quad) {
    // A scale that is not a multiple of an f16 may be too small for one. So it is made larger, and the levels
    // smaller, by so many powers of two.
    uint shift = HAS_TABLE ? 0 : E4M3_CODES ? 0 : D_IS_F32 ? BITS - 1 : D_IS_BF16 ? BITS - 1 : LEVEL_SHIFT;
    uint powers = 0x64006400u - shift * 0x04000400u;
    f16vec2 factors = f16vec2(scale_and_min(unit, quad / 4) * float(1u << shift));
    uint codes = code_quad(unit, quad);
    uvec2 pairs = HAS_TABLE ? table_pairs(unit, quad) : uvec2(codes, codes >> 8) & 0x00ff00ffu | powers;
    if (E4M3_CODES) pairs = e4m3_pairs(codes);
    float16_t bias = float16_t((1024.0 + (ZERO_POINTS ? block_factors(unit).y : float(ZERO))) / float(1u << shift));
    UNROLLED(i, 2) {
        precise f16vec2 levels = unpackFloat2x16(pairs[i]);
        if (!HAS_TABLE && !E4M3_CODES) levels -= bias;
        bool adds_min = HAS_MIN && !ZERO_POINTS;
        pairs[i] = packFloat2x16(adds_min ? fma(levels, factors.xx, -factors.yy) : levels * factors.xx);
    }
    return pairs;
}
#else
// Four signed bytes, each BYTE_BIAS above its level.
const uint BYTE_BIAS = ZERO % 128;

uint biased_quad(Unit unit, uint quad) {
    if (!HAS_TABLE) return code_quad(unit, quad) ^ (ZERO == 128 ? 0x80808080u : 0u);
    uvec2 pairs = table_pairs(unit, quad);
    return pairs.x | pairs.y << 8;
}

// Four levels. A byte set into the mantissa of 2^23 or 2^15 needs no conversion, which is slow on many GPUs.
vec4 level_quad(Unit unit, uint quad) {
    if (E4M3_CODES) {
        uvec2 pairs = e4m3_pairs(code_quad(unit, quad));
        return vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y)).xzyw;
    }
    uint codes = HAS_TABLE ? biased_quad(unit, quad) ^ 0x80808080u : code_quad(unit, quad);
    uvec4 bytes = uvec2(codes, codes >> 16).xxyy & uvec2(0xffu, 0xff00u).xyxy;
    vec2 powers = vec2(8388608.0, 32768.0);
    precise vec4 levels = uintBitsToFloat(bytes | floatBitsToUint(powers).xyxy) -
                          (powers.xyxy + float(HAS_TABLE ? 128u : ZERO));
    return levels;
}
#endif
