// Bindings 0 and 1. A line is a row of A or a column of B; strides count elements.
layout(constant_id = 10) const uint A_TYPE = 1;
layout(constant_id = 11) const uint A_LINE_STRIDE = 1;
layout(constant_id = 12) const uint A_K_STRIDE = 1;
layout(constant_id = 13) const uint A_BATCH_STRIDE = 1;
layout(constant_id = 14) const uint B_TYPE = 1;
layout(constant_id = 15) const uint B_LINE_STRIDE = 1;
layout(constant_id = 16) const uint B_K_STRIDE = 1;
layout(constant_id = 17) const uint B_BATCH_STRIDE = 1;

layout(binding = 0) readonly buffer A16 { uvec4 a_chunks[]; };
layout(binding = 0) readonly buffer A8 { uvec2 a_pairs[]; };
layout(binding = 0) readonly buffer A4 { uint a_words[]; };
layout(binding = 0) readonly buffer A2 { uint16_t a_shorts[]; };
layout(binding = 1) readonly buffer B16 { uvec4 b_chunks[]; };
layout(binding = 1) readonly buffer B8 { uvec2 b_pairs[]; };
layout(binding = 1) readonly buffer B4 { uint b_words[]; };

// Lines past the edge repeat the last one: their sums are never stored.
uint a_line_start(uint matrix, uint row) {
    return matrix * A_BATCH_STRIDE + (M % TILE_M == 0 ? row : min(row, M - 1)) * A_LINE_STRIDE;
}

uint b_line_start(uint batch, uint column) {
    return batch * B_BATCH_STRIDE + (N % TILE_N == 0 ? column : min(column, N - 1)) * B_LINE_STRIDE;
}
