// Reads operands that already have the type of the multiplies and run along k, 16 bytes at a time.
// Where the case's own are not like that, pack.comp has made them so. Chunks past the end are zeros.
#define CHUNK_VALUES(type) (16 / BYTES_OF(type))

uvec4 chunk_of_a(uint matrix, uint row, uint chunk) {
    if (PAST_K(chunk, CEIL_DIV(K, CHUNK_VALUES(A_TYPE)))) return uvec4(0);
    return a_chunks[a_line_start(matrix, row) / CHUNK_VALUES(A_TYPE) + chunk];
}

uvec4 chunk_of_b(uint batch, uint column, uint chunk) {
    if (PAST_K(chunk, CEIL_DIV(K, CHUNK_VALUES(B_TYPE)))) return uvec4(0);
    return b_chunks[b_line_start(batch, column) / CHUNK_VALUES(B_TYPE) + chunk];
}
