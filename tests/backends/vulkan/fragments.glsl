// Stands in for kernels/vulkan/include/fragments.glsl on devices without such matrices: the same rules,
// played out through shared memory by each 32 invocations. All of the workgroup must make the same calls.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define Sums vec4
#define SUBGROUP (gl_LocalInvocationID.x / 32)
#define LANE (gl_LocalInvocationID.x % 32)
#define share_in_subgroup() barrier()

shared uvec4 all_a[THREADS];
shared uvec2 all_b[THREADS];

Sums multiply_add(uvec4 a_words, uvec2 b_words, Sums sums) {
#ifdef OTHER_MAPPING
    a_words = a_words.xzyw;
#endif
    all_a[gl_LocalInvocationID.x] = a_words;
    all_b[gl_LocalInvocationID.x] = b_words;
    barrier();
    [[dont_unroll]] for (uint t = 0; t < 4; t++) {
        uvec4 a = all_a[32 * SUBGROUP + LANE / 4 * 4 + t];
        UNROLLED(column, 2) {
            uvec2 b = all_b[32 * SUBGROUP + (LANE % 4 * 2 + column) * 4 + t];
            UNROLLED(row, 2) UNROLLED(i, 2) {
                sums[2 * row + column] += dot(unpackHalf2x16(a[2 * row + i]), unpackHalf2x16(b[i]));
            }
        }
    }
    barrier();
    return sums;
}
