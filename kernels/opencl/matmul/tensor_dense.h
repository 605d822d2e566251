// Brings plain operands into shared memory for the tensor cores, 128 bytes of k a step. Here both have k contiguous
// in rows that start on 16 bytes: the host packs any that is not so.

#include "operands.h"
#include "tensor_tile.h"

#define K_BYTES (K * (int)sizeof(STORED(MUL_TYPE)))
#define STEPS CEIL_DIV(K_BYTES, 128)
#define A_STAGE_BYTES (TILE_M * 128)
#define STAGE_BYTES ((TILE_M + TILE_N) * 128)

// Past the last row this copies that row again; its products are not stored.
INLINE void copy_rows(shared_address tile, int rows, global const uchar *operand, int first, int extent,
                      int row_bytes, int step, bool interleaved) {
    const uint chunk = get_local_id(0) % 8, my_row = get_local_id(0) / 8;
    const int start = step * 128 + chunk * 16, bytes = K_BYTES % 128 ? clamp(K_BYTES - start, 0, 16) : 16;
    const int source_row = first + (interleaved ? my_row / 16 * 16 + my_row % 8 * 2 + my_row / 8 % 2 : my_row);
    UNROLL for (int row = 0; row < rows; row += ITEMS / 8) {
        const int source = extent % rows ? min(source_row + row, extent - 1) : source_row + row;
        if (row + ITEMS / 8 <= rows || row + my_row < rows)
            copy_async(tile + chunk_offset(my_row, chunk) + row * 128,
                       operand + (size_t)source * row_bytes + (bytes ? start : 0), bytes);
    }
}

// Commits a group even past the last step, so that the count of groups in flight stays the same.
INLINE void copy_step(shared_address stage, global const uchar *a, global const uchar *b, work mine, int step) {
    if (step < mine.end_step) {
        copy_rows(stage, TILE_M, a + (size_t)mine.batch * M * A_ROW_BYTES, mine.row, M, A_ROW_BYTES, step, true);
        copy_rows(stage + A_STAGE_BYTES, TILE_N, b + (size_t)mine.batch * N * B_ROW_BYTES, mine.column, N,
                  B_ROW_BYTES, step, false);
    }
    commit_copies();
}
