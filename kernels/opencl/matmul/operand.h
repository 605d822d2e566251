// Reads a plain operand where the case put it. Included once with SIDE as A and once as B, this defines
// batch_A, fetch_A, widen_A, along_k_A and the like, and their twins.
//
// An operand is lines of contiguous values: rows of A or columns of B if it is K_MAJOR, else one line for
// each k.

#define OF_SIDE(fact) JOIN(SIDE, fact)
#define NAMED(function) JOIN(function, SIDE)
#define TYPE OF_SIDE(_TYPE)
#define STRIDE JOIN(LD, SIDE)
#define LINES (OF_SIDE(_K_MAJOR) ? EXTENT : K)
#define LENGTH (OF_SIDE(_K_MAJOR) ? K : EXTENT)

INLINE global const STORED(TYPE) *NAMED(batch_)(global const STORED(TYPE) *operand, int batch) {
    return operand + (size_t)batch * LINES * STRIDE;
}

// Four values of a line from a multiple of 4, as stored. They are zero outside the operand, if `checked`.
INLINE STORED4(TYPE) NAMED(fetch_)(global const STORED(TYPE) *operand, int line, int place, bool checked) {
    global const STORED(TYPE) *first = operand + (size_t)line * STRIDE + place;
    STORED4(TYPE) values = 0;
    if (checked && (line >= LINES || place >= LENGTH)) return values;
    if (STRIDE % 4 == 0 && (LENGTH % 4 == 0 || place + 3 < LENGTH))
        return *(global const STORED4(TYPE) *)first;
    values.x = first[0];
    if (place + 1 < LENGTH) values.y = first[1];
    if (place + 2 < LENGTH) values.z = first[2];
    if (place + 3 < LENGTH) values.w = first[3];
    return values;
}

INLINE accumulator4 NAMED(widen_)(STORED4(TYPE) raw) {
    return VECTOR(accumulator4)(WIDEN(TYPE, raw.x), WIDEN(TYPE, raw.y),
                                WIDEN(TYPE, raw.z), WIDEN(TYPE, raw.w));
}

// Four values along k of one row of A or column of B, in either layout.
INLINE STORED4(TYPE) NAMED(stored_along_k_)(global const STORED(TYPE) *operand, int index, int k,
                                            bool checked) {
    if (OF_SIDE(_K_MAJOR)) return NAMED(fetch_)(operand, index, k, checked);
    STORED(TYPE) raw[4];
    UNROLL for (int i = 0; i < 4; i++)
        raw[i] = index < EXTENT && k + i < K ? operand[(size_t)(k + i) * STRIDE + index] : 0;
    return VECTOR(STORED4(TYPE))(raw[0], raw[1], raw[2], raw[3]);
}

INLINE accumulator4 NAMED(along_k_)(global const STORED(TYPE) *operand, int index, int k, bool checked) {
    return NAMED(widen_)(NAMED(stored_along_k_)(operand, index, k, checked));
}

#if OF_SIDE(_PACKED)
#if MUL_F8
#define CONVERTED(value) (value)
#else
#define CONVERTED(value) ROUND(MUL_TYPE, WIDEN(TYPE, value))
#endif

#define PACKED_QUADS (PACK_TILE * PACK_TILE / 4 / PASS_ITEMS)

// Copies a square of PACK_TILE values a side into the type of the multiplies, with k contiguous and zeros
// from K to the stride.
#if SOFTWARE  // This turns off Intel's CPU vectorizer, which loses most of these short vectors' stores.
__attribute__((vec_type_hint(float4)))
#endif
kernel __attribute__((reqd_work_group_size(PASS_ITEMS, 1, 1)))
void NAMED(pack_)(global const STORED(TYPE) *restrict operand, global STORED4(MUL_TYPE) *restrict packed,
                  TABLE_PARAMETERS) {
    WAIT_FOR_EARLIER_LAUNCHES();
    const tables with = TABLES;
    const int packed_stride = OF_SIDE(_ROW_BYTES) / sizeof(STORED(MUL_TYPE));
    const uint tiles_k = packed_stride / PACK_TILE, tiles = CEIL_DIV(PACKED_EXTENT, PACK_TILE);
    const uint group = get_group_id(0);
    const int first_k = group % tiles_k * PACK_TILE, first = group / tiles_k % tiles * PACK_TILE;
    const int batch = group / tiles_k / tiles;
    const int place = get_local_id(0) % (PACK_TILE / 4) * 4, first_line = get_local_id(0) / (PACK_TILE / 4);
    operand = NAMED(batch_)(operand, batch);
    packed += ((size_t)batch * PACKED_EXTENT + first) * (packed_stride / 4) + (first_k + place) / 4;

#if !OF_SIDE(_K_MAJOR)
    SHARED STORED(TYPE) square[PACK_TILE][PACK_TILE + 1];
    UNROLL for (int line = 0; line < PACK_TILE; line += PASS_ITEMS * 4 / PACK_TILE) {
        const int k = first_line + line;
        const STORED4(TYPE) raw = NAMED(fetch_)(operand, first_k + k, first + place, true);
        square[place][k] = raw.x, square[place + 1][k] = raw.y;
        square[place + 2][k] = raw.z, square[place + 3][k] = raw.w;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    // All the loads come first, or under CUDA each would wait for the store before it.
    const int lines_apart = PASS_ITEMS * 4 / PACK_TILE;
    STORED4(TYPE) quads[PACKED_QUADS];
    bool is_inside[PACKED_QUADS];
    UNROLL for (int i = 0; i < PACKED_QUADS; i++) {
        const int index = first_line + i * lines_apart, source = PACKED_SOURCE(first + index);
        is_inside[i] = first + index < PACKED_EXTENT && source < EXTENT;
#if OF_SIDE(_K_MAJOR)
        quads[i] = NAMED(stored_along_k_)(operand, source, first_k + place, true);
#else
        quads[i] = vload4(0, &square[index][place]);
#endif
    }
    UNROLL for (int i = 0; i < PACKED_QUADS; i++)
        if (is_inside[i])
            packed[(size_t)(first_line + i * lines_apart) * (packed_stride / 4)] = VECTOR(STORED4(MUL_TYPE))(
                CONVERTED(quads[i].x), CONVERTED(quads[i].y), CONVERTED(quads[i].z), CONVERTED(quads[i].w));
}
#undef PACKED_QUADS
#undef CONVERTED
#endif

#undef OF_SIDE
#undef NAMED
#undef TYPE
#undef STRIDE
#undef LINES
#undef LENGTH
#undef EXTENT
#undef PACKED_EXTENT
#undef PACKED_SOURCE
#undef SIDE
