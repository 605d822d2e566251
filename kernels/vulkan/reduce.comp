#version 460
// Adds up the partial sums of a split k, in a fixed order, and stores C. Its `routes` are the ids, unsorted.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/tiles.glsl"
#include "include/output.glsl"

layout(binding = 0) readonly buffer Partial { Sum partial_sums[]; };

void main() {
    const uint OUTPUTS = BATCH * C_COLUMNS * M;
    uint at = invocation_index();
    if (at >= OUTPUTS) return;
    Sum sum = Sum(0);
    UNROLLED(split, SPLIT_K) sum += partial_sums[split * OUTPUTS + at];
    uint row = at % M, column = at / M % C_COLUMNS, expert = ROUTED ? routes[column] : 0;
    store_c(at / (C_COLUMNS * M), row, column, expert, sum, bias_of(expert, row));
}
