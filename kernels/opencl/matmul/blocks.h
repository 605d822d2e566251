// Decodes every block format from the one repacked layout that README.md describes. A unit is 32 values of a
// row.

#define UNITS CEIL_DIV(K, 32)
#define ALL_ROWS ((size_t)A_MATRICES * M)
#define SUB_BLOCKS (32 / SUB_BLOCK)
#define FIRST_BITS (BITS < 2 ? 1 : BITS < 4 ? 2 : 4)
#define SECOND_BITS (BITS - FIRST_BITS)
#define D_BYTES ((D_IS_F32 ? 4 : 2) * (1 + HAS_MIN))
#define FIELD_BITS (16 / SUB_BLOCKS / (1 + HAS_MIN))

typedef struct {
    uint first[FIRST_BITS], second[SECOND_BITS ? SECOND_BITS : 1];
    uint d, fields;
    global const uchar *grid;
} unit;

#include "codebook.h"

// Where a unit's parts lie, in bytes from the start of A.
typedef struct {
    size_t first, second, d, fields;
} unit_places;

// Past an edge this gives one of the last rows or units: its products are not stored, or meet zeros in B. Only the
// last panel can be narrow. The compiler is shown where units come in pairs, so it knows which half of a word is whose.
INLINE unit_places find_unit(int matrix, int row, uint number, bool may_be_narrow) {
    const size_t line = (size_t)matrix * M + (M % TILE_M ? min(row, M - 1) : row);
    const uint panel = number & ~3u, width = may_be_narrow && UNITS % 4 && panel == UNITS / 4 * 4 ? UNITS % 4 : 4;
    const uint place = UNITS % 2 ? min(number % 4, width - 1) : number & (width - 1);
    const size_t index = panel * ALL_ROWS + line * width + place, count = ALL_ROWS * UNITS;
    const size_t block = BLOCK_UNITS == 1 ? index : (panel + place) / BLOCK_UNITS * ALL_ROWS + line;
    const size_t second = GRID_BYTES + count * 4 * FIRST_BITS, d = GRID_BYTES + count * 4 * BITS;
    const unit_places places = {GRID_BYTES + index * 4 * FIRST_BITS, second + index * 4 * SECOND_BITS,
                                d + block * D_BYTES, d + count / BLOCK_UNITS * D_BYTES + index * 2};
    return places;
}

// How far a unit of a whole panel lies from the same one of the first panel. No block ends within a panel unless
// it divides one.
INLINE unit_places panel_offsets(uint panel) {
    const size_t index = panel * (4 * ALL_ROWS), block = BLOCK_UNITS < 4 ? index / BLOCK_UNITS : 4 * panel / BLOCK_UNITS * ALL_ROWS;
    const unit_places offsets = {index * 4 * FIRST_BITS, index * 4 * SECOND_BITS, block * D_BYTES, index * 2};
    return offsets;
}

INLINE void fetch_part(uint *words, int bytes, global const uchar *from) {
    if (bytes == 16) {
        const uint4 four = *(global const uint4 *)from;
        words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w;
    } else if (bytes == 8) {
        const uint2 two = *(global const uint2 *)from;
        words[0] = two.x, words[1] = two.y;
    } else if (bytes) {
        words[0] = bytes == 4 ? *(global const uint *)from : *(global const ushort *)from;
    }
}

INLINE unit fetch_unit(global const uchar *restrict a, int matrix, int row, uint number) {
    const unit_places at = find_unit(matrix, row, number, true);
    unit fetched;
    uint factors[2] = {0, 0};
    fetch_part(fetched.first, 4 * FIRST_BITS, a + at.first);
    fetch_part(fetched.second, 4 * SECOND_BITS, a + at.second);
    fetch_part(factors, D_BYTES, a + at.d);
    fetch_part(factors + 1, 2 * HAS_SCALES, a + at.fields);
    fetched.d = factors[0], fetched.fields = factors[1], fetched.grid = a;
    return fetched;
}

// The block's d, or if `second` its dmin or its zero point.
INLINE float factor_of(const unit *codes, bool second) {
    if (D_IS_F32) return as_float(second ? codes->fields : codes->d);
    const uint bits = second ? codes->d >> 16 : codes->d;
    return D_IS_BF16 ? widen_BF16(bits) : widen_F16(bits);
}

// A value is scale_of * level - min_of.
INLINE float scale_of(const unit *codes, int sub_block) {
    const float d = factor_of(codes, false);
    const int field = codes->fields >> sub_block * FIELD_BITS & ((1 << FIELD_BITS) - 1);
#if ENTRY_VALUES
    return d * codebook_scale(codes, sub_block);
#else
    return E4M3_SCALES ? d * widen_F16(field << 7) : HAS_SCALES ? d * (field + LOWEST_SCALE) : d;
#endif
}

INLINE float min_of(const unit *codes, int sub_block) {
    const float dmin = ZERO_POINTS ? factor_of(codes, false) * factor_of(codes, true) : factor_of(codes, true);
    const int field = codes->fields >> (SUB_BLOCKS + sub_block) * FIELD_BITS & ((1 << FIELD_BITS) - 1);
    return !HAS_MIN ? 0.0f : HAS_SCALES ? dmin * field : dmin;
}

#if HAS_PTX
// Each of the selector's four low nibbles picks one of the eight bytes.
INLINE uint permute(uint low, uint high, uint selector) {
    uint bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
    return bytes;
}
#else
INLINE uint permute(uint low, uint high, uint selector) {
    const ulong all = upsample(high, low);
    uint bytes = 0;
    UNROLL for (int i = 0; i < 4; i++) bytes |= (uint)(all >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return bytes;
}
#endif

INLINE uint plane_bits(const uint *words, int bits, int quad) {
    return words[quad / (8 / bits)] >> quad % (8 / bits) * bits & 0x01010101u * ((1u << bits) - 1);
}

// Values 4 * quad to 4 * quad + 3, each a byte that holds its level plus ZERO.
INLINE uint biased_levels(const unit *codes, int quad) {
#if ENTRY_VALUES
    return codebook_levels(codes, quad);
#elif defined TABLE_0
    const uint word = codes->first[quad / 2], shift = quad % 2 * 16, entries = (word & 0x77777777) >> shift;
    const uint halves = (word >> 1 & 0x44444444 | 0x32103210) >> shift;
    return permute(permute(TABLE_0, TABLE_1, entries), permute(TABLE_2, TABLE_3, entries), halves);
#elif BITS == 8
    return quad < 4 ? codes->first[quad % 4] : codes->second[quad % 4];
#elif SECOND_BITS
    return plane_bits(codes->first, FIRST_BITS, quad) |
           plane_bits(codes->second, SECOND_BITS, quad) << FIRST_BITS;
#else
    return plane_bits(codes->first, FIRST_BITS, quad);
#endif
}

// The same as signed bytes. No byte carries into the next, as a code and 128 - ZERO sum to less than 256.
INLINE uint signed_levels(const unit *codes, int quad) {
    const uint biased = biased_levels(codes, quad);
    return ZERO ? (biased + 0x01010101u * (128 - ZERO)) ^ 0x80808080 : biased;
}

// Two e4m3 codes, each in the high byte of a half, as two f16 levels.
INLINE uint e4m3_levels(uint pair) { return pair & 0x80008000 | pair >> 1 & 0x3f803f80; }

// A byte in the mantissa of 2^23 makes a float without a conversion, which GPUs run at a fraction of the
// rate.
INLINE float4 decoded(const unit *codes, int quad) {
    const uint biased = biased_levels(codes, quad), base = 0x4b000000;
    if (E4M3_CODES) {
        const uint even = e4m3_levels(biased << 8), odd = e4m3_levels(biased);
        return scale_of(codes, 0) * VECTOR(float4)(widen_F16(even), widen_F16(odd),
                                                   widen_F16(even >> 16), widen_F16(odd >> 16));
    }
    const uint4 bits = VECTOR(uint4)(permute(biased, base, 0x7440), permute(biased, base, 0x7441),
                               permute(biased, base, 0x7442), permute(biased, base, 0x7443));
    const int sub_block = quad * 4 / SUB_BLOCK;
    return (as_float4(bits) - (0x1p23f + ZERO)) * scale_of(codes, sub_block) - min_of(codes, sub_block);
}
