#version 460
// Few columns: A streams once from memory into registers, and the invocations share out k.
// With INTEGER_DOT each invocation quantizes its own activations, which saves a pass.
// BYTE_DOT multiplies plain bytes by dot products.
#extension GL_GOOGLE_include_directive : require
#define READS_STAY_WITHIN_K
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/operands.glsl"
#include "include/octets.glsl"
#include "include/coded.glsl"
#include "include/output.glsl"
#if defined(INTEGER_DOT) || defined(BYTE_DOT)
#include "include/dots.glsl"
#endif

// So many neighbouring invocations take different rows at the same k.
layout(constant_id = 50) const uint ROW_LANES = 1;

const uint K_LANES = THREADS / ROW_LANES, ROWS = TILE_M / ROW_LANES, OUTPUTS = TILE_M * TILE_N;

Real sums[ROWS][TILE_N];
shared Sum lane_sums[K_LANES * (OUTPUTS + 1)];

#if defined(BYTE_DOT)
#include "include/chunks.glsl"

const uint ITEM_VALUES = 16;

void multiply(Tile tile, uint first_row, uint chunk) {
    uvec4 a[ROWS];
    UNROLLED(r, ROWS) a[r] = chunk_of_a(tile.matrix, first_row + r * ROW_LANES, chunk);
    UNROLLED(c, TILE_N) {
        uvec4 b = chunk_of_b(tile.batch, b_column(tile, c), chunk);
        UNROLLED(r, ROWS) sums[r][c] = add_dots(sums[r][c], a[r], b);
    }
}
#elif defined(INTEGER_DOT)
#include "include/quantizer.glsl"

const uint ITEM_VALUES = 32;

void multiply(Tile tile, uint first_row, uint unit) {
    Unit weights[ROWS];
    UNROLLED(r, ROWS) weights[r] = load_unit(tile.matrix, first_row + r * ROW_LANES, unit);
    UNROLLED(c, TILE_N) {
        Quantized b = quantize_unit(b_line_start(tile.batch, b_column(tile, c)), unit);
        ivec2 biases = -int(BYTE_BIAS) * b.sums;
        UNROLLED(r, ROWS) {
            ivec2 dots;
            UNROLLED(part, 2) {
                uvec4 bytes;
                UNROLLED(i, 4) bytes[i] = biased_quad(weights[r], 4 * part + i);
                dots[part] = add_dots(biases[part], bytes, b.bytes[part]);
            }
            float sum = 0;
            UNROLLED(part, 32 / SUB_BLOCK) {
                vec2 factors = scale_and_min(weights[r], part);
                sum += factors.x * float(SUB_BLOCK == 16 ? dots[part] : dots.x + dots.y);
                if (HAS_MIN) sum -= factors.y * float(SUB_BLOCK == 16 ? b.sums[part] : b.sums.x + b.sums.y);
            }
            sums[r][c] += b.scale * sum;
        }
    }
}
#else
const uint ITEM_VALUES = A_IS_CODED ? 32 : 8;

Real add_products(Real sum, Real4 left, Real4 right) {
    UNROLLED(i, 4) sum += left[i] * right[i];
    return sum;
}

void multiply_unit(Tile tile, uint first_row, uint unit) {
    Unit weights[ROWS];
    UNROLLED(r, ROWS) weights[r] = load_unit(tile.matrix, first_row + r * ROW_LANES, unit);
    UNROLLED(part, 2) UNROLLED(c, TILE_N) {
        Real4 b[4];
        UNROLLED(i, 2) {
            Octet octet = octet_of_b(b_line_start(tile.batch, b_column(tile, c)), 4 * unit + 2 * part + i);
            b[2 * i] = Real4(octet.low);
            b[2 * i + 1] = Real4(octet.high);
        }
        Real b_sum = add_products(Real(0), b[0] + b[1] + b[2] + b[3], Real4(1));
        UNROLLED(r, ROWS) {
            Real sum = Real(0);
            UNROLLED(i, 4) sum = add_products(sum, Real4(level_quad(weights[r], 4 * part + i)), b[i]);
            vec2 factors = scale_and_min(weights[r], part);
            sums[r][c] += HAS_MIN ? Real(factors.x) * sum - Real(factors.y) * b_sum : Real(factors.x) * sum;
        }
    }
}

void multiply_octet(Tile tile, uint first_row, uint octet) {
    Octet a[ROWS];
    UNROLLED(r, ROWS) a[r] = octet_of_a(a_line_start(tile.matrix, first_row + r * ROW_LANES), octet);
    UNROLLED(c, TILE_N) {
        Octet b = octet_of_b(b_line_start(tile.batch, b_column(tile, c)), octet);
        UNROLLED(r, ROWS) {
            sums[r][c] = add_products(sums[r][c], Real4(a[r].low), Real4(b.low));
            sums[r][c] = add_products(sums[r][c], Real4(a[r].high), Real4(b.high));
        }
    }
}

void multiply(Tile tile, uint first_row, uint item) {
    if (A_IS_CODED) multiply_unit(tile, first_row, item);
    else multiply_octet(tile, first_row, item);
}
#endif

// Adds the lanes' sums through shared memory, in two stages. No subgroup size is assumed.
void reduce_and_store(Tile tile, uint row_lane, uint k_lane) {
    const uint STRIDE = OUTPUTS + 1, KEPT = K_LANES < 16 ? K_LANES : 16;
    UNROLLED(r, ROWS) UNROLLED(c, TILE_N) {
        lane_sums[k_lane * STRIDE + c * TILE_M + r * ROW_LANES + row_lane] = Sum(sums[r][c]);
    }
    barrier();
    if (K_LANES > KEPT) {
        for (uint i = gl_LocalInvocationID.x; i < KEPT * OUTPUTS; i += THREADS) {
            uint at = i / OUTPUTS * STRIDE + i % OUTPUTS;
            Sum sum = Sum(0);
            UNROLLED(j, K_LANES / KEPT) sum += lane_sums[at + j * KEPT * STRIDE];
            lane_sums[at] = sum;
        }
        barrier();
    }
    for (uint i = gl_LocalInvocationID.x; i < OUTPUTS; i += THREADS) {
        Sum sum = Sum(0);
        UNROLLED(j, KEPT) sum += lane_sums[j * STRIDE + i];
        store_sum(tile, i % TILE_M, i / TILE_M, sum);
    }
}

void main() {
    Tile tile = this_tile(CEIL_DIV(K, ITEM_VALUES));
    if (is_spare(tile)) return;
    uint row_lane = gl_LocalInvocationID.x % ROW_LANES, k_lane = gl_LocalInvocationID.x / ROW_LANES;
    share_table();
    UNROLLED(r, ROWS) UNROLLED(c, TILE_N) sums[r][c] = Real(0);
    for (uint item = tile.first_step + k_lane; item < tile.end_step; item += K_LANES) {
        multiply(tile, tile.row + row_lane, item);
    }
    reduce_and_store(tile, row_lane, k_lane);
}
