// The four-way dot product of bytes and, beside a block format, the pass that quantizes B for it.

#if A_U8
#define DOT_A "u32"
#else
#define DOT_A "s32"
#endif
#if B_U8
#define DOT_B "u32"
#else
#define DOT_B "s32"
#endif

INLINE int add_dot(int sum, uint a, uint b) {
#if HAS_PTX
    asm("dp4a." DOT_A "." DOT_B " %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#elif A_U8 && B_U8
    return sum + (int)dot_4x8packed_uu_uint(a, b);
#elif A_U8
    return sum + dot_4x8packed_us_int(a, b);
#elif B_U8
    return sum + dot_4x8packed_su_int(a, b);
#else
    return sum + dot_4x8packed_ss_int(a, b);
#endif
}

#if A_BLOCKS
// 32 values of a column of B. These lie as [batch][n][unit].
typedef struct {
    uint4 bytes[2];
    float4 terms;  // the scale, then the sum of each half after quantization
} quantized;

INLINE uint quad_of(const quantized *values, int quad) {
    const uint4 words = values->bytes[quad / 4];
    return quad % 4 == 0 ? words.x : quad % 4 == 1 ? words.y : quad % 4 == 2 ? words.z : words.w;
}

INLINE float sum_of(const quantized *values, int sub_block) {
    const float4 terms = values->terms;
    return SUB_BLOCKS == 1 ? terms.y + terms.z : sub_block ? terms.z : terms.y;
}

INLINE quantized fetch_quantized(global const quantized *b, work mine, int column, int number) {
    const size_t line = (size_t)mine.batch * B_COLUMNS + min(source_of(mine.with, column), B_COLUMNS - 1);
    quantized values = b[line * UNITS + min(number, UNITS - 1)];
    if (UNITS % 4 && number >= UNITS) values.terms = 0;
    return values;
}

kernel void quantize(global const b_element *restrict b, global quantized *restrict blocks, TABLE_PARAMETERS) {
    WAIT_FOR_EARLIER_LAUNCHES();
    const size_t index = get_global_id(0), line = index / UNITS;
    if (line >= (size_t)BATCH * B_COLUMNS) return;
    float4 values[8], highest = 0;
    UNROLL for (int quad = 0; quad < 8; quad++) {
        const int k = index % UNITS * 32 + 4 * quad;
        values[quad] = along_k_B(batch_B(b, line / B_COLUMNS), line % B_COLUMNS, k, false);
        highest = fmax(highest, fabs(values[quad]));
    }
    const float largest = fmax(fmax(highest.x, highest.y), fmax(highest.z, highest.w));
    // Division may be inexact in OpenCL; this product gives 1 for 127.
    const float scale = largest * (1.0f / 127), inverse = scale >= FLT_MIN ? 1 / scale : 0;
    uint words[8];
    float sums[2] = {0, 0};
    UNROLL for (int quad = 0; quad < 8; quad++) {
        const float4 levels = rint(values[quad] * inverse);
        words[quad] = as_uint(convert_char4(levels));
        sums[quad / 4] += levels.x + levels.y + levels.z + levels.w;
    }
    blocks[index].bytes[0] = VECTOR(uint4)(words[0], words[1], words[2], words[3]);
    blocks[index].bytes[1] = VECTOR(uint4)(words[4], words[5], words[6], words[7]);
    blocks[index].terms = VECTOR(float4)(scale, scale * sums[0], scale * sums[1], 0);
}
#endif
