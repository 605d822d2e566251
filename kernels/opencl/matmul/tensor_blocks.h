// Block formats on the tensor cores, 128 values of k a step. Weights never touch shared memory: lane t of
// each four decodes unit t of its rows straight into fragments. That shuffles k within the step, and
// `convert` shuffles B to match as it rounds B to f16.

#include "operands.h"
#include "tensor_tile.h"

#define STEPS CEIL_DIV(K, 128)
#define HALF_STAGE_BYTES (TILE_N * 128)
#define STAGE_BYTES (2 * HALF_STAGE_BYTES)

// B becomes the very bytes of each stage, as [batch][tile][step][half][column], with zeros past its edges.
// Slice s of a step, which is one instruction's 16 values of k, holds quad s of each of the four units.
INLINE size_t stage_offset(int batch, int column, int step) {
    return (((size_t)batch * TILES_N + column / TILE_N) * STEPS + step) * STAGE_BYTES;
}

INLINE uint slice_offset(int slice) { return slice / 4 * HALF_STAGE_BYTES + slice % 4 * 32; }

kernel void convert(global const b_element *restrict b, global uchar *restrict converted, TABLE_PARAMETERS) {
    // The product must not start early: it reads the route at once, and an early start slows it by a fifth.
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t index = get_global_id(0), line = index / (8 * STEPS);
    const int slice = index % 8, step = index / 8 % STEPS;
    const int column = line % (TILES_N * TILE_N), batch = line / (TILES_N * TILE_N);
    if (batch >= BATCH) return;
    const tables with = TABLES;
    const int source = source_of(with, column);
    if (EXPERTS && source == B_COLUMNS) return;  // Padding's sums are never stored.
    uint low[4], high[4];
    UNROLL for (int t = 0; t < 4; t++) {
        const float4 quad = along_k_B(batch_B(b, batch), source, step * 128 + t * 32 + slice * 4, true);
        low[t] = halves(quad.x, quad.y), high[t] = halves(quad.z, quad.w);
    }
    converted += stage_offset(batch, column, step) + slice / 4 * HALF_STAGE_BYTES;
    *(global uint4 *)(converted + chunk_offset(column % TILE_N, slice % 4 * 2)) = vload4(0, low);
    *(global uint4 *)(converted + chunk_offset(column % TILE_N, slice % 4 * 2 + 1)) = vload4(0, high);
}

// A lane's share of one step: two rows of each of its warp's fragments.
typedef struct {
    unit rows[FRAGMENTS][2];
} weights;

// Past the group's last step this fetches that step again, from cache.
INLINE weights fetch_weights(global const uchar *restrict a, work mine, int warp_row, int step) {
    const int row = mine.row + warp_row + LANE / 4 * 2;
    const int number = min(step, max(mine.end_step - 1, 0)) * 4 + LANE % 4;
    weights fetched;
    UNROLL for (int i = 0; i < FRAGMENTS; i++)
        UNROLL for (int odd = 0; odd < 2; odd++)
            fetched.rows[i][odd] = fetch_unit(a, mine.matrix, row + 16 * i + odd, number);
    return fetched;
}

// Unrolled so that each turn has its own registers for the weights that it fetches PREFETCH steps ahead.
#define FOR_EACH_STEP(mine)                                                                           \
    NO_UNROLL for (int first = mine.first_step; first < mine.end_step; first += PREFETCH)             \
        UNROLL for (int turn = 0, step = first; turn < PREFETCH; turn++, step++)                      \
            if (turn == 0 || STEPS % (SPLIT_K * PREFETCH) == 0 || step < mine.end_step)

// A scale that is not a multiple of an f16 may be too small for one. So it is made larger, and the levels
// smaller, by so many powers of two.
#if (D_IS_F32 || D_IS_BF16) && !E4M3_CODES && !defined TABLE_0
#define SCALE_SHIFT (BITS - 1)
#else
#define SCALE_SHIFT LEVEL_SHIFT
#endif

// A byte in the mantissa of 1024, or of a smaller power of two, makes an f16 without a conversion.
INLINE uint2 decoded_halves(const unit *codes, int quad) {
    const float scale = scale_of(codes, quad * 4 / SUB_BLOCK) * (1 << SCALE_SHIFT);
    const uint biased = biased_levels(codes, quad), scales = halves(scale, scale);
    if (E4M3_CODES)
        return VECTOR(uint2)(multiply_halves(e4m3_levels(permute(biased, 0, 0x1404)), scales),
                             multiply_halves(e4m3_levels(permute(biased, 0, 0x3424)), scales));
    const float offset = -min_of(codes, quad * 4 / SUB_BLOCK);
    const float zero = (1024 + factor_of(codes, true)) * (1.0f / (1 << SCALE_SHIFT));
    const uint power = 0x64 - 4 * SCALE_SHIFT, offsets = HAS_MIN && !ZERO_POINTS ? halves(offset, offset) : 0;
    const uint bias = ZERO_POINTS ? halves(zero, zero) : (power * 256 + ZERO) * 0x10001u;
    return VECTOR(uint2)(scale_halves(permute(biased, power, 0x4140), bias, scales, offsets),
                         scale_halves(permute(biased, power, 0x4342), bias, scales, offsets));
}

INLINE uint4 decoded_fragment(const weights *step, int i, int slice) {
    const uint2 even = decoded_halves(&step->rows[i][0], slice);
    const uint2 odd = decoded_halves(&step->rows[i][1], slice);
    return VECTOR(uint4)(even.x, odd.x, even.y, odd.y);
}
