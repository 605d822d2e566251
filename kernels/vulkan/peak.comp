#version 460
// A device's ceilings. With Lane defined: CHAINS independent chains of STEPS multiplies from registers, by fused
// multiply-add, by integer dot product (INTEGER_DOT) or on cooperative matrices of Lane (Operand, their inputs' type).
// Otherwise: each invocation reads STEPS times 16 bytes of memory.
// The operands come from a buffer and the results may go to one, so that no driver can leave the work out.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#if defined(Operand)
#include "include/cooperative.glsl"
#elif defined(INTEGER_DOT)
#extension GL_EXT_integer_dot_product : require
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 128;
layout(constant_id = 1) const uint STEPS = 1;
layout(constant_id = 2) const uint CHAINS = 1;
layout(constant_id = 3) const uint COOP_M = 16;
layout(constant_id = 4) const uint COOP_N = 16;
layout(constant_id = 5) const uint COOP_K = 16;
// A driver that works a matrix product out in software would lift it from the loop, unless an operand changes.
layout(constant_id = 6) const bool RELOAD = false;
layout(binding = 0) readonly buffer Inputs { uvec4 inputs[]; };
layout(binding = 1) writeonly buffer Sink { uint sink; };

#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); index++)
// Makes the loop's own instructions a small share of the whole.
const uint UNROLLED_STEPS = 8;

#if defined(Operand)
#define Sum coopmat<Lane, gl_ScopeSubgroup, COOP_M, COOP_N, gl_MatrixUseAccumulator>
#define NEXT(sum) coopMatMulAdd(a[chain % 2], b[chain / 2], sum)
#elif defined(INTEGER_DOT)
#define Sum Lane
#define NEXT(sum) sum + dotPacked4x8EXT(sum, a)
#define FOLD(sum) uint(sum)
#else
#define Sum Lane
#define NEXT(sum) fma(sum, a, b)
#define FOLD(sum) uint(dot(sum, sum))
#endif

void main() {
    uint result = 0;
#if defined(Lane)
    uvec4 unknown = inputs[gl_LocalInvocationID.x];
#if defined(Operand)
    coopmat<Operand, gl_ScopeSubgroup, COOP_M, COOP_K, gl_MatrixUseA> a[2];
    coopmat<Operand, gl_ScopeSubgroup, COOP_K, COOP_N, gl_MatrixUseB> b[CHAINS / 2];
    EACH(i, 2) coopMatLoad(a[i], inputs, 16 * i, 16, gl_CooperativeMatrixLayoutRowMajor);
    EACH(i, CHAINS / 2) coopMatLoad(b[i], inputs, 16 * i, 16, gl_CooperativeMatrixLayoutColumnMajor);
#define START(chain) Sum(Lane(inputs[chain].x))
#else
    Sum a = Sum(unknown), b = Sum(unknown.wzyx);
#define START(chain) Sum(inputs[gl_LocalInvocationID.x + 1 + chain])
#endif
    Sum sums[CHAINS];
    EACH(chain, CHAINS) sums[chain] = START(chain);
    [[dont_unroll]] for (uint done = 0; done < STEPS; done += UNROLLED_STEPS)
        EACH(repeat, UNROLLED_STEPS) {
#if defined(Operand)
            if (RELOAD)
                EACH(i, 2)
                    coopMatLoad(a[i], inputs, 16 * (2 * (done + repeat) + i), 16, gl_CooperativeMatrixLayoutRowMajor);
#endif
            EACH(chain, CHAINS) sums[chain] = NEXT(sums[chain]);
        }
#if defined(Operand)
    EACH(chain, CHAINS) EACH(element, sums[chain].length()) result += uint(sums[chain][element]);
#else
    EACH(chain, CHAINS) result += FOLD(sums[chain]);
#endif
#else
    uvec4 seen = uvec4(0);
    EACH(i, STEPS) seen += inputs[(gl_WorkGroupID.x * STEPS + i) * THREADS + gl_LocalInvocationID.x];
    result = seen.x ^ seen.y ^ seen.z ^ seen.w;
#endif
    if (result == 0x9e3779b9u) sink = result;
}
