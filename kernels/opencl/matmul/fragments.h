// Block formats on the tensor cores, 128 values of k a step. Lane t of each four decodes unit t of its rows
// straight into fragments. That shuffles k within the step: slice s, which is one instruction's 16 values of
// k, holds quad s of each of the four units. B is shuffled to match.
//
// With B_AS_IT_IS the host has dealt the codes out instead, so that slice s is the step's values from 16 s on.
// The scales stay with their units, so the lanes pass them round.

#include "operands.h"
#include "tensor_tile.h"

#define STEPS CEIL_DIV(K, 128)
#define A_IN_REGISTERS 1
#ifndef B_AS_IT_IS
#define B_AS_IT_IS 0
#endif

// A lane's share of one step: two rows of each of its warp's fragments.
typedef struct {
    unit rows[FRAGMENTS][2];
} weights;

INLINE int row_of_lane(work mine, int warp_row, int fragment, int odd) {
    return mine.row + warp_row + 16 * fragment + LANE / 4 * 2 + odd;
}

// Past the group's last step this fetches that step again, from cache.
INLINE weights fetch_weights(global const uchar *restrict a, work mine, int warp_row, int step) {
    const int number = min(step, max(mine.end_step - 1, 0)) * 4 + LANE % 4;
    weights fetched;
    UNROLL for (int i = 0; i < FRAGMENTS; i++)
        UNROLL for (int odd = 0; odd < 2; odd++)
            fetched.rows[i][odd] = fetch_unit(a, mine.matrix, row_of_lane(mine, warp_row, i, odd), number);
    return fetched;
}

// A scale that is not a multiple of an f16 may be too small for one. So it is made larger, and the levels
// smaller, by so many powers of two.
#if (D_IS_F32 || D_IS_BF16) && !E4M3_CODES && !defined TABLE_0
#define SCALE_SHIFT (BITS - 1)
#else
#define SCALE_SHIFT LEVEL_SHIFT
#endif

#if BITS == 4 && !ENTRY_VALUES && !defined TABLE_0
#define PLAIN_NIBBLES 1
#else
#define PLAIN_NIBBLES 0
#endif

#ifdef MAGNITUDES_0
// The codes of 4-bit floats are a sign and one of eight magnitudes, each of which is the high byte of an f16.
INLINE uint2 signed_magnitudes(uint word, int odd) {
    const uint magnitudes = permute(MAGNITUDES_0, MAGNITUDES_1, masked_over(word, 0x77777777, 0) >> odd * 16);
    const uint bytes = merged(magnitudes, permute(word << 4, word, odd ? 0x7362 : 0x5140), 0x7f7f7f7f);
    return VECTOR(uint2)(permute(bytes, 0, 0x2404), permute(bytes, 0, 0x3414));
}
#endif

// Gives what the lane with this slice's scale made of it.
INLINE uint for_slice(uint own, int slice) {
    return B_AS_IT_IS && (HAS_SCALES || BLOCK_UNITS % 4) ? from_one_of_four(own, slice / 2) : own;
}

// Gives the scale of a sub-block in both halves of x, and in those of y what is added after scaling.
INLINE uint2 scaling_of(const unit *codes, int sub_block) {
    if (HAS_MIN && HAS_SCALES && FIELD_BITS == 8 && !SCALE_SHIFT) {  // Two products of f16 values, the second negated.
        const uint both = scale_halves(permute(codes->fields, 0xe464, 0x5140), 0xe4006400, codes->d, 0);
        return VECTOR(uint2)(permute(both, 0, 0x1010), permute(both, 0, 0x3232));
    }
    const float scale = scale_of(codes, sub_block) * (1 << SCALE_SHIFT), offset = -min_of(codes, sub_block);
    return VECTOR(uint2)(halves(scale, scale), halves(offset, offset));
}

// A code in the mantissa of 1024, or of a smaller power of two, makes an f16 without a conversion. This gives
// a quad's values 0 and 2, and then 1 and 3.
INLINE uint2 decoded_halves(const unit *codes, int quad) {
    const int sub_block = (B_AS_IT_IS ? quad % 2 * 16 : quad * 4) / SUB_BLOCK;
    const uint2 scaling = scaling_of(codes, sub_block);
    const uint biased = biased_levels(codes, quad), scales = for_slice(scaling.x, quad);
    if (E4M3_CODES)
        return VECTOR(uint2)(multiply_halves(e4m3_levels(biased << 8), scales),
                             multiply_halves(e4m3_levels(biased), scales));
#ifdef MAGNITUDES_0
    const uint2 levels = signed_magnitudes(codes->first[quad / 2], quad % 2);
    return VECTOR(uint2)(multiply_halves(levels.x, scales), multiply_halves(levels.y, scales));
#endif
    // The high half of a byte is taken where it lies, under a power of two that is 16 times smaller.
    const uint place = PLAIN_NIBBLES ? quad % 2 * 4 : 0, powers = (0x64 - 4 * (SCALE_SHIFT + place)) * 0x1000100u;
    const float zero = ((1024 >> place) + factor_of(codes, true)) * (1.0f / (1 << SCALE_SHIFT));
    const uint offsets = HAS_MIN && !ZERO_POINTS ? for_slice(scaling.y, quad) : 0;
    const uint bias = ZERO_POINTS ? for_slice(halves(zero, zero), quad) : powers + (ZERO << place) * 0x10001u;
    const uint word = PLAIN_NIBBLES ? codes->first[quad / 2 % FIRST_BITS] : biased;
    const uint mask = PLAIN_NIBBLES ? 0x000f000fu << place : 0x00ff00ffu;
    const uint odd = PLAIN_NIBBLES ? masked_over(word >> 8, mask, powers) : permute(word, powers, 0x5351);
    return VECTOR(uint2)(scale_halves(masked_over(word, mask, powers), bias, scales, offsets),
                         scale_halves(odd, bias, scales, offsets));
}

// The same four values of B, in that order.
INLINE uint2 paired_halves(float4 quad) { return VECTOR(uint2)(halves(quad.x, quad.z), halves(quad.y, quad.w)); }

INLINE uint4 decoded_fragment(const weights *step, int i, int slice) {
    const uint2 even = decoded_halves(&step->rows[i][0], slice);
    const uint2 odd = decoded_halves(&step->rows[i][1], slice);
    return VECTOR(uint4)(even.x, odd.x, even.y, odd.y);
}
