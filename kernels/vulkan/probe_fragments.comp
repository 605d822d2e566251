#version 460
// One product by fragments.glsl's rules: a is [16][16] and b [8][16] in f16, both along k; c is [8][16].
// The host compares c with what the rules promise.
#extension GL_GOOGLE_include_directive : require
#include "include/problem.glsl"
#include "include/operands.glsl"
#include "include/fragments.glsl"

layout(binding = 2) writeonly buffer C { float c[]; };

void main() {
    uint g = LANE / 4, t = LANE % 4, at = 8 * g + t;
    Sums sums = multiply_add(uvec4(a_words[at], a_words[at + 4], a_words[at + 64], a_words[at + 68]),
                             uvec2(b_words[at], b_words[at + 4]), Sums(0));
    UNROLLED(i, 4) c[(2 * t + i % 2) * 16 + g + i / 2 * 8] = sums[i];
}
