#version 460
// Quantizes B for dot_tiled.comp, a unit an invocation, into [batch][unit][part of 3][column]: two parts of
// 16 bytes, then the scale and the scaled sum of each.
#extension GL_GOOGLE_include_directive : require
#define READS_STAY_WITHIN_K
#include "include/problem.glsl"
#include "include/operands.glsl"
#include "include/octets.glsl"
#include "include/dots.glsl"
#include "include/quantizer.glsl"

layout(binding = 2) writeonly buffer Packed { uvec4 packed_chunks[]; };

void main() {
    uint at = invocation_index();
    if (at >= BATCH * UNITS * N) return;
    uint column = at % N, layer = at / N;
    Quantized unit = quantize_unit(b_line_start(layer / UNITS, column), layer % UNITS);
    UNROLLED(part, 2) packed_chunks[(3 * layer + part) * N + column] = unit.bytes[part];
    packed_chunks[(3 * layer + 2) * N + column] = floatBitsToUint(unit.scale * vec4(unit.sums, 1, 0));
}
