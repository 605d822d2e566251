// The scales that go with the codes of fp8_row and fp8_block, and the pass that quantizes B to e4m3 for them.
// In both operands the scales follow the last line of codes. A plain type's scales are 1.

#if A_BLOCKS
// A's scales lie as [matrix][row / SCALE_ROWS][step], with SCALE_STEPS steps: all of them, or one.
INLINE float row_scale(global const uchar *a, work mine, int row, int step) {
    global const float *scales = (global const float *)(a + ALL_ROWS * A_ROW_BYTES);
    const size_t line = (size_t)mine.matrix * CEIL_DIV(M, SCALE_ROWS) + min(mine.row + row, M - 1) / SCALE_ROWS;
    return UNCHANGING(scales[line * SCALE_STEPS + step % SCALE_STEPS]);
}

#define CODES_BYTES ((size_t)BATCH * PACKED_COLUMNS * B_ROW_BYTES)

INLINE float column_scale(global const uchar *b, work mine, int column) {
    const int line = GATHERS_B ? mine.column + column : source_of(mine.with, mine.column + column);
    global const float *scales = (global const float *)(b + CODES_BYTES);
    return scales[(size_t)mine.batch * PACKED_COLUMNS + min(line, PACKED_COLUMNS - 1)];
}

#define ROUND_VALUES (4 * QUANTIZE_ITEMS)
#define KEPT_QUADS (K < 8 * ROUND_VALUES ? CEIL_DIV(K, ROUND_VALUES) : 8)
#define QUAD_AT(i) ((int)get_local_id(0) * 4 + (i) * ROUND_VALUES)
#define EACH_OTHER_QUAD for (int k = QUAD_AT(KEPT_QUADS); k < K; k += ROUND_VALUES)

INLINE void store_codes(global uchar *codes, float4 levels) {
    *(global uint *)codes = e4m3_pair(levels.x, levels.y) | e4m3_pair(levels.z, levels.w) << 16;
}

// A group takes a column, and scales it by the power of two that brings its largest value to between 128 and
// 256. As e4m3 is a floating type, more scales would help only values under a ten-thousandth of the largest.
kernel __attribute__((reqd_work_group_size(QUANTIZE_ITEMS, 1, 1)))
void quantize(global const b_element *restrict b, global uchar *restrict codes, TABLE_PARAMETERS) {
    SHARED uint exponent;
    if (get_local_id(0) == 0) exponent = 8;  // The scale must be a normal number.
    barrier(CLK_LOCAL_MEM_FENCE);
    WAIT_FOR_EARLIER_LAUNCHES();
    const tables with = TABLES;
    const size_t line = get_group_id(0);
    const int column = SOURCE_OF_PACKED((int)(line % PACKED_COLUMNS));
    if (column == B_COLUMNS) return;  // Padding's sums are never stored.
    b = batch_B(b, line / PACKED_COLUMNS);

    // An item keeps its first quads, and reads any others twice.
    float4 kept[KEPT_QUADS], highest = 0;
    UNROLL for (int i = 0; i < KEPT_QUADS; i++) kept[i] = along_k_B(b, column, QUAD_AT(i), K % ROUND_VALUES);
    UNROLL for (int i = 0; i < KEPT_QUADS; i++) highest = fmax(highest, fabs(kept[i]));
    EACH_OTHER_QUAD highest = fmax(highest, fabs(along_k_B(b, column, k, false)));
    atomic_max(&exponent, as_uint(fmax(fmax(highest.x, highest.y), fmax(highest.z, highest.w))) >> 23);
    barrier(CLK_LOCAL_MEM_FENCE);

    const float factor = as_float((254 + 7 - exponent) << 23);
    if (get_local_id(0) == 0) ((global float *)(codes + CODES_BYTES))[line] = as_float((exponent - 7) << 23);
    codes += line * B_ROW_BYTES;
    UNROLL for (int i = 0; i < KEPT_QUADS; i++)
        if (QUAD_AT(i) < K) store_codes(codes + QUAD_AT(i), kept[i] * factor);
    EACH_OTHER_QUAD store_codes(codes + k, along_k_B(b, column, k, false) * factor);
}

// For a fragment's sums, from this column of the tile on.
INLINE void scale_columns(float *sums, global const uchar *b, work mine, int column, int columns) {
    UNROLL for (int j = 0; j < columns; j += 8)
        UNROLL for (int odd = 0; odd < 2; odd++) {
            const float scale = column_scale(b, mine, column + j + LANE % 4 * 2 + odd);
            sums[j / 2 + odd] *= scale, sums[j / 2 + 2 + odd] *= scale;
        }
}
#else
#define row_scale(a, mine, row, step) 1.0f
#define scale_columns(sums, b, mine, column, columns)
#endif
