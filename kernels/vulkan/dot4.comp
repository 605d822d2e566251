#version 460
// Dependent chains of 4-way int8 dot products, one a lane. Built with one of the VARIANT_ macros.
// `seeds` has a seed for each workgroup, which the group steps for the next call: commands are recorded once.
#if defined(VARIANT_KHR)
#extension GL_EXT_integer_dot_product : require
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint LANES = 1;
layout(constant_id = 2) const uint STEPS = 1;
layout(push_constant) uniform Part { uint first_group; };
layout(binding = 0) buffer Seeds { uint seeds[]; };
layout(binding = 1) writeonly buffer Output { uint outputs[]; };

const uint MULTIPLIER = 0x9e3779b1u;

#if defined(VARIANT_KHR)
int dot4(int a, int b) { return dotPacked4x8EXT(a, b); }
#else
int product(int a, int b, int bit) { return bitfieldExtract(a, bit, 8) * bitfieldExtract(b, bit, 8); }
int dot4(int a, int b) { return product(a, b, 0) + product(a, b, 8) + product(a, b, 16) + product(a, b, 24); }
#endif

uint rotated(uint word) { return word << 7 | word >> 25; }

uint mixed(uint word, uint shift) { return word ^ word >> shift; }

uint lowbias32(uint word) { return mixed(mixed(mixed(word, 16) * 0x7feb352du, 15) * 0x846ca68bu, 16); }

void main() {
    uint group = first_group + gl_WorkGroupID.x, lane = group * THREADS + gl_LocalInvocationID.x;
    uint x = lowbias32(lane ^ seeds[group]), y = x ^ 0x5bd1e995u;
    memoryBarrierBuffer();
    barrier();
    if (gl_LocalInvocationID.x == 0) seeds[group] += 0x9e3779b9u;

#if defined(VARIANT_ALU)
    const uint sum = 0;
    for (uint s = 0; s < STEPS; s++) {
        x = MULTIPLIER * x + rotated(y);
        y = (y ^ x) + s;
    }
#else
    uint sum = lowbias32(x);
    for (uint s = 0; s < STEPS; s++) {
        sum += uint(dot4(int(x), int(y)));
        x = MULTIPLIER * x + sum;
        y = rotated(y) ^ (sum + s);
    }
#endif
    if (lane < LANES) outputs[lane] = sum ^ x ^ y;
}
