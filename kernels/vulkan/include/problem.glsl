// The sizes of the product and what every shader needs. N counts the columns of B.
// The host sets specialization constants by name, so their ids only have to differ.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 64;
layout(constant_id = 1) const uint M = 1;
layout(constant_id = 2) const uint N = 1;
layout(constant_id = 3) const uint K = 1;
layout(constant_id = 4) const uint BATCH = 1;
layout(constant_id = 5) const uint SPLIT_K = 1;
layout(constant_id = 6) const uint TILE_M = 64;
layout(constant_id = 7) const uint TILE_N = 64;

// A long grid is dispatched in parts.
layout(push_constant) uniform Part { uint first_group; };

// Element types, in the order of TYPE_CODES on the host.
const uint F64 = 0, F32 = 1, F16 = 2, BF16 = 3, F8_E4M3 = 4, F8_E5M2 = 5, I8 = 6, U8 = 7, I32 = 8, CODED = 9;

#define CEIL_DIV(value, step) (((value) + (step) - 1) / (step))
#define BYTES_OF(type) ((type) == F64 ? 8u : (type) == F32 ? 4u : (type) == F16 || (type) == BF16 ? 2u : 1u)
#define UNROLLED(index, count) [[unroll]] for (uint index = 0; index < (count); index++)
// Shares `count` items out among the workgroup: this invocation's i-th is ITEM.
#define ITEM (i * THREADS + gl_LocalInvocationID.x)
#define FOR_ITEMS(count) UNROLLED(i, CEIL_DIV(count, THREADS)) if ((count) % THREADS == 0 || ITEM < (count))

// A kernel that never reads past the end of k says so: a test around each load would keep them from overlapping.
#ifdef READS_STAY_WITHIN_K
#define PAST_K(index, count) (A_TYPE == CODED && K % 32 != 0 && (index) >= (count))
#else
#define PAST_K(index, count) ((index) >= (count))
#endif

// A unit is 32 consecutive values along k, an octet 8 and a quad 4.
const uint UNITS = CEIL_DIV(K, 32);

// The type that sums are scaled and reduced in, and the type that scalar kernels multiply in.
#if defined(REAL_F64)
#define Sum double
#define Real double
#define Real4 dvec4
#elif defined(REAL_I32)
#define Sum int
#define Real int
#define Real4 ivec4
#elif defined(REAL_F16)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Sum float
#define Real float16_t
#define Real4 f16vec4
#else
#define Sum float
#define Real float
#define Real4 vec4
#endif

uint group_index() { return first_group + gl_WorkGroupID.x; }

uint invocation_index() { return group_index() * THREADS + gl_LocalInvocationID.x; }

uint bf16_bits(float value) {
    uint bits = floatBitsToUint(value);
    return isnan(value) ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}
