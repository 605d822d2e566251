// Binding 2: C, or under split k the partial sums as [split][batch][column][row]. Binding 4: the bias.
#include "activation.glsl"

layout(constant_id = 20) const uint C_TYPE = 1;
layout(constant_id = 21) const uint LDC = 1;
layout(constant_id = 22) const Sum ALPHA = Sum(1);
layout(constant_id = 23) const Sum BETA = Sum(0);
layout(constant_id = 24) const bool READS_C = false;
layout(constant_id = 25) const bool HAS_BIAS = false;

layout(binding = 2) buffer CSums { Sum c_sums[]; };
layout(binding = 2) buffer C4 { float c_floats[]; };
layout(binding = 2) buffer C2 { uint16_t c_shorts[]; };
layout(binding = 4) readonly buffer Bias { float biases[]; };

const bool C_HOLDS_SUMS = C_TYPE == F64 || C_TYPE == I32;

Sum old_c(uint at) {
    if (C_HOLDS_SUMS) return c_sums[at];
    if (C_TYPE == F32) return Sum(c_floats[at]);
    uint bits = uint(c_shorts[at]);
    return Sum(C_TYPE == F16 ? unpackHalf2x16(bits).x : uintBitsToFloat(bits << 16));
}

Sum bias_of(uint expert, uint row) {
    if (!HAS_BIAS) return Sum(0);
    return Sum(biases[(expert == UNUSED ? 0 : expert) * M + min(row, M - 1)]);
}

// A dense product's expert is 0.
void store_c(uint batch, uint row, uint column, uint expert, Sum sum, Sum bias) {
    uint at = (batch * C_COLUMNS + column) * LDC + row;
    Sum value = ALPHA * sum;
    if (READS_C) value += BETA * old_c(at);
    if (HAS_BIAS) value += bias;
    value = activated(value);
    if (ROUTED && expert == UNUSED) value = Sum(0);
    if (C_HOLDS_SUMS) c_sums[at] = value;
    else if (C_TYPE == F32) c_floats[at] = float(value);
    else if (C_TYPE == F16) c_shorts[at] = uint16_t(packHalf2x16(vec2(value, 0)));
    else c_shorts[at] = uint16_t(bf16_bits(float(value)));
}

// `row` and `column` count from the tile's corner and may lie outside C. The loads come before the test, so
// that neighbouring calls can share them.
void store_sum(Tile tile, uint row, uint column, Sum sum) {
    row += tile.row;
    uint in_c = c_column(tile, column);
    Sum bias = bias_of(tile.expert, row);
    if ((M % TILE_M != 0 && row >= M) || (ROUTED ? column >= tile.slots : N % TILE_N != 0 && in_c >= N)) return;
    if (SPLIT_K == 1) store_c(tile.batch, row, in_c, tile.expert, sum, bias);
    else c_sums[((tile.split * BATCH + tile.batch) * C_COLUMNS + in_c) * M + row] = sum;
}
