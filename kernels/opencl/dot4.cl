// Dependent chains of 4-way int8 dot products, one a lane. Built with one of the VARIANT_ macros.
// `seeds` has a seed for each work-group, which the group steps for the next call: the host only launches.

#if defined(VARIANT_EMULATED)
uint add_dot(uint sum, uint x, uint y) {
    // As one vector product: NVIDIA's compiler turns four scalar ones into its dot-product instruction.
    const int4 p = convert_int4(as_char4(x)) * convert_int4(as_char4(y));
    return sum + (uint)(p.x + p.y + p.z + p.w);
}
#elif defined(VARIANT_KHR)
uint add_dot(uint sum, uint x, uint y) { return sum + (uint)dot_4x8packed_ss_int(x, y); }
#elif defined(VARIANT_AMD)
uint add_dot(uint sum, uint x, uint y) {
    return (uint)__builtin_amdgcn_sudot4(true, as_int(x), true, as_int(y), as_int(sum), false);
}
#elif defined(VARIANT_NVIDIA)
uint add_dot(uint sum, uint x, uint y) {
    uint result;
    asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(x), "r"(y), "r"(sum));
    return result;
}
#endif

uint lowbias32(uint word) {
    word = (word ^ word >> 16) * 0x7feb352du;
    word = (word ^ word >> 15) * 0x846ca68bu;
    return word ^ word >> 16;
}

kernel void chains(global uint *seeds, global uint *out, uint lanes, uint steps) {
    const uint lane = get_global_id(0), seed = seeds[get_group_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) seeds[get_group_id(0)] = seed + 0x9e3779b9u;

    uint x = lowbias32(lane ^ seed), y = x ^ 0x5bd1e995u;
#if defined(VARIANT_ALU)
    const uint sum = 0;
    for (uint s = 0; s < steps; s++) {
        x = 0x9e3779b1u * x + rotate(y, 7u);
        y = (y ^ x) + s;
    }
#else
    uint sum = lowbias32(x);
    for (uint s = 0; s < steps; s++) {
        sum = add_dot(sum, x, y);
        x = 0x9e3779b1u * x + sum;
        y = rotate(y, 7u) ^ (sum + s);
    }
#endif
    if (lane < lanes) out[lane] = sum ^ x ^ y;
}
