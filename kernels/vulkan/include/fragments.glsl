// 16x8x16 products of f16 whose elements each invocation sets and reads itself.
//
// Vulkan leaves open which invocation holds which element. coop_register.comp counts on this, with
// g = lane / 4 and t = lane % 4 in a subgroup of 32; probe_fragments.comp proves it on the device first:
//   a: words x, y hold row g and z, w row g + 8; x, z hold k = 2t, 2t + 1 and y, w those plus 8
//   b: column g, with k as for a's x and y
//   sums: elements 0, 1 are row g and 2, 3 row g + 8, each at columns 2t, 2t + 1
#include "cooperative.glsl"

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator>
#define SUBGROUP gl_SubgroupID
#define LANE gl_SubgroupInvocationID
#define share_in_subgroup() subgroupBarrier()

Sums multiply_add(uvec4 a_words, uvec2 b_words, Sums sums) {
    FragmentA a;
    FragmentB b;
    UNROLLED(i, 8) a[i] = unpackFloat2x16(a_words[i / 2])[i % 2];
    UNROLLED(i, 4) b[i] = unpackFloat2x16(b_words[i / 2])[i % 2];
    return coopMatMulAdd(a, b, sums);
}
