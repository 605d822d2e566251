// Stands in for kernels/opencl/matmul/ptx.h on Intel's CPU runtime, where a sub-group of 32 plays the warp.
// It follows the PTX manual's fragment layouts. Copies land at once, so it checks indexing and not waiting.

#undef UNROLL
#define UNROLL UNROLL_ON_GPU
#undef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1), intel_reqd_sub_group_size(32)))
#define LANE (get_local_id(0) % 32)
#define WARP (get_local_id(0) / 32)
#define swap_lanes(value, bits) sub_group_shuffle_xor(value, (uint)(bits))
#define from_one_of_four(value, place) sub_group_shuffle(value, LANE / 4 * 4 + (place))
#define warp_barrier() sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#define CALLED __attribute__((noinline))

typedef ulong shared_address;
#define AT(type, address) (*(local type *)(address))
#define DECLARE_SHARED(name, bytes)                \
    local uint4 name##_storage[(bytes) / 16 + 64]; \
    const shared_address name = ((ulong)name##_storage + 1023) & ~1023ul

CALLED void copy_async(shared_address to, global const void *from, int bytes) {
    for (int i = 0; i < 16; i++) AT(uchar, to + i) = i < bytes ? ((global const uchar *)from)[i] : 0;
}

#define copy_words(to, from, words) \
    for (int word = 0; word < (words); word++) AT(uint, (to) + 4 * word) = ((global const uint *)(from))[word]
#define load_words(to, from, words) for (int word = 0; word < (words); word++) (to)[word] = AT(uint, (from) + 4 * word)
#define load_short(from) AT(ushort, from)
#define masked_over(word, mask, rest) ((word) & (mask) | (rest))
#define merged(word, other, mask) ((word) & (mask) | (other) & ~(mask))
#define commit_copies()
#define WAIT_FOR_COPIES(groups_left)

CALLED uint load_matrix(shared_address row, int matrix) {
    return AT(uint, sub_group_shuffle(row, 8 * matrix + LANE / 4) + LANE % 4 * 4);
}

INLINE uint4 load_matrices(shared_address row) {
    return (uint4)(load_matrix(row, 0), load_matrix(row, 1), load_matrix(row, 2), load_matrix(row, 3));
}

INLINE uint halves(float low, float high) { return upsample(round_F16(high), round_F16(low)); }

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
CALLED uint multiply_halves(uint pair, uint scale) { return as_uint(as_half2(pair) * as_half2(scale)); }

CALLED uint scale_halves(uint pair, uint bias, uint scale, uint offset) {
    return as_uint(fma(as_half2(pair) - as_half2(bias), as_half2(scale), as_half2(offset)));
}

// Nothing here is out of range. A subnormal e4m3 is a multiple of 2^-9.
CALLED uint e4m3_of(float value) {
    const int exponent = max(ilogb(value), -6);
    return (as_uint(value) >> 31 << 7) + (exponent + 6) * 8 + (int)rint(ldexp(fabs(value), 3 - exponent));
}

#define e4m3_pair(low, high) (e4m3_of(low) | e4m3_of(high) << 8)

#if MUL_F64
#define PIECE double
#define load_doubles(from) AT(double2, from)
#else
#define PIECE uint
#endif

#if A_BLOCKS
#define B_BYTE F8_E4M3
#else
#define B_BYTE B_TYPE
#endif

// Of one piece of k.
INLINE accumulator product(PIECE a, PIECE b) {
#if MUL_F64
    return a * b;
#elif MUL_TF32
    return as_float(a & 0xffffe000) * as_float(b & 0xffffe000);
#elif MUL_F8
    float sum = 0;
    for (int bit = 0; bit < 32; bit += 8) sum += WIDEN(MUL_TYPE, a >> bit) * WIDEN(B_BYTE, b >> bit);
    return sum;
#elif MUL_I8
    const int4 terms =
        convert_int4(JOIN(as_, STORED4(A_TYPE))(a)) * convert_int4(JOIN(as_, STORED4(B_TYPE))(b));
    return terms.x + terms.y + terms.z + terms.w;
#else
    return WIDEN(MUL_TYPE, a) * WIDEN(MUL_TYPE, b) + WIDEN(MUL_TYPE, a >> 16) * WIDEN(MUL_TYPE, b >> 16);
#endif
}

CALLED accumulator row_by_column(PIECE a_low, PIECE a_high, PIECE b_low, PIECE b_high, int odd) {
    accumulator sum = 0;
    for (int t = 0; t < 4; t++) {
        const int row = LANE / 4 * 4 + t, column = (LANE % 4 * 2 + odd) * 4 + t;
        sum += product(sub_group_shuffle(a_low, row), sub_group_shuffle(b_low, column));
        sum += product(sub_group_shuffle(a_high, row), sub_group_shuffle(b_high, column));
    }
    return sum;
}

INLINE void mma(accumulator *sums, JOIN(PIECE, 4) a, PIECE b0, PIECE b1) {
    UNROLL for (int odd = 0; odd < 2; odd++) {
        sums[odd] += row_by_column(a.x, a.z, b0, b1, odd);
        sums[2 + odd] += row_by_column(a.y, a.w, b0, b1, odd);
    }
}
