// Plain types and the fp8 formats on mma.sync. Each warp has WARP_M by WARP_N sums, and copies run
// STAGES - 1 steps ahead.

#include "tensor_dense.h"

#define FRAGMENTS (WARP_M / 16)

// Past the last row this copies that row again; its products are not stored. A's rows are in `store_paired`'s
// order, and B's are looked up.
INLINE void copy_rows(shared_address tile, int rows, global const uchar *operand, int first, int extent,
                      int row_bytes, int step, bool is_a, tables with) {
    const uint chunk = get_local_id(0) % 8, my_row = get_local_id(0) / 8;
    const int start = step * 128 + chunk * 16, bytes = K_BYTES % 128 ? clamp(K_BYTES - start, 0, 16) : 16;
    const int source_row = first + (is_a ? my_row / 16 * 16 + my_row % 8 * 2 + my_row / 8 % 2 : my_row);
    UNROLL for (int row = 0; row < rows; row += ITEMS / 8) {
        if (row + ITEMS / 8 > rows && row + my_row >= rows) continue;
        int source = is_a ? source_row + row : source_of(with, source_row + row);
        if (extent % rows || (EXPERTS && !is_a)) source = min(source, extent - 1);
        copy_async(tile + chunk_offset(my_row, chunk) + row * 128,
                   operand + (size_t)source * row_bytes + (bytes ? start : 0), bytes);
    }
}

// Commits a group even past the last step, so that the count of groups in flight stays the same.
INLINE void copy_step(shared_address stage, global const uchar *a, global const uchar *b, work mine,
                      int step) {
    if (step < mine.end_step) {
        copy_rows(stage, TILE_M, a + (size_t)mine.matrix * M * A_ROW_BYTES, mine.row, M, A_ROW_BYTES, step,
                  true, mine.with);
        copy_rows(stage + A_STAGE_BYTES, TILE_N, b + (size_t)mine.batch * B_COLUMNS * B_ROW_BYTES, mine.column,
                  B_COLUMNS, B_ROW_BYTES, step, false, mine.with);
    }
    commit_copies();
}

#if MUL_F64
// The order within k is free, so each lane takes a whole chunk. Even chunks, then odd: no two lanes share a
// bank.
#define SLICES 2
typedef double4 a_fragment, b_fragments;

INLINE double4 read_rows(shared_address tile, int row, int slice, bool interleaved) {
    const shared_address upper = tile + chunk_offset(LANE / 4, LANE % 4 * 2 + slice) + row * 128;
    const double2 first = load_doubles(upper), second = load_doubles(upper + 8 * 128);
    return interleaved ? VECTOR(double4)(first.x, second.x, first.y, second.y)
                       : VECTOR(double4)(first.x, first.y, second.x, second.y);
}
#define READ_A(tile, row, slice) read_rows(tile, row, slice, true)
#define READ_B(tile, row, slice) read_rows(tile, row, slice, false)
#else
#define SLICES 4
typedef uint4 a_fragment, b_fragments;
#define READ_A(tile, row, slice) \
    load_matrices(tile + chunk_offset(LANE % 16, 2 * slice + LANE / 16) + (row) * 128)
#define READ_B(tile, row, slice) \
    load_matrices(tile + chunk_offset(LANE / 16 * 8 + LANE % 8, 2 * slice + LANE / 8 % 2) + (row) * 128)
#endif

#if MUL_F8
INLINE void add_product(float *sums, uint4 a, uint b0, uint b1, const float *scales) {
    float part[4] = {0};
    mma(part, a, b0, b1);
    UNROLL for (int place = 0; place < 4; place++) sums[place] += part[place] * scales[place / 2];
}
#else
#define add_product(sums, a, b0, b1, scales) mma(sums, a, b0, b1)
#endif

KERNEL void matmul(global const uchar *restrict a, global const uchar *restrict b,
                   global output *restrict c, TABLE_PARAMETERS) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES);
    WAIT_FOR_EARLIER_LAUNCHES();
    TAKE_WORK(STEPS);
    const uint warp = WARP, row = warp % (TILE_M / WARP_M) * WARP_M;
    const uint column = warp / (TILE_M / WARP_M) * WARP_N;
    accumulator sums[FRAGMENTS][WARP_N / 2] = {{0}};

    UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++)
        copy_step(stages + ahead * STAGE_BYTES, a, b, mine, mine.first_step + ahead);
    uint reading = 0, filling = STAGES - 1;
    for (int step = mine.first_step; step < mine.end_step; step++) {
        float scales[FRAGMENTS][2];
        UNROLL for (int i = 0; i < 2 * FRAGMENTS; i++)
            scales[i / 2][i % 2] = row_scale(a, mine, row + i / 2 * 16 + LANE / 4 * 2 + i % 2, step);
        WAIT_FOR_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        const shared_address a_tile = stages + reading * STAGE_BYTES, b_tile = a_tile + A_STAGE_BYTES;
        UNROLL_ON_GPU for (int slice = 0; slice < SLICES; slice++) {
            a_fragment rows[FRAGMENTS];
            b_fragments columns[WARP_N / 16];
            UNROLL for (int i = 0; i < FRAGMENTS; i++) rows[i] = READ_A(a_tile, row + 16 * i, slice);
            UNROLL for (int j = 0; j < WARP_N / 16; j++) columns[j] = READ_B(b_tile, column + 16 * j, slice);
            if (slice == 0) copy_step(stages + filling * STAGE_BYTES, a, b, mine, step + STAGES - 1);
            UNROLL for (int j = 0; j < WARP_N / 16; j++)
                UNROLL for (int i = 0; i < FRAGMENTS; i++) {
                    add_product(&sums[i][8 * j], rows[i], columns[j].x, columns[j].y, scales[i]);
                    add_product(&sums[i][8 * j + 4], rows[i], columns[j].z, columns[j].w, scales[i]);
                }
        }
        filling = reading;
        reading = next_stage(reading);
    }
    UNROLL for (int i = 0; i < FRAGMENTS; i++) scale_columns(sums[i], b, mine, column, WARP_N);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) store_paired(c, mine, row + 16 * i, column, sums[i], WARP_N);
}
