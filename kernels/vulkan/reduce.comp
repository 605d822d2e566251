#version 460
// Adds up the partial sums of a split k, in a fixed order, and stores C.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/output.glsl"

layout(binding = 0) readonly buffer Partial { Sum partial_sums[]; };

void main() {
    const uint OUTPUTS = BATCH * N * M;
    uint at = invocation_index();
    if (at >= OUTPUTS) return;
    Sum sum = Sum(0);
    UNROLLED(split, SPLIT_K) sum += partial_sums[split * OUTPUTS + at];
    store_c(at / (N * M), at % M, at / M % N, sum);
}
