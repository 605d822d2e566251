// Stands in for kernels/opencl/matmul/ptx_hopper.h, on top of the ptx.h beside it.

// The 128-byte swizzle folds bits 7 to 9 of an address into bits 4 to 6.
INLINE shared_address swizzled(shared_address address) { return address ^ (address >> 3 & 0x70); }

CALLED uint piece_at(shared_address first_row, int row, int piece) {
    return AT(uint, swizzled(first_row + row * 128 + piece * 4));
}

INLINE void multiply_columns(accumulator *sums, uint4 a, shared_address b) {
    UNROLL for (int j = 0; j < TILE_N; j += 8)
        mma(sums + j / 2, a, piece_at(b, j + LANE / 4, LANE % 4), piece_at(b, j + LANE / 4, LANE % 4 + 4));
}

#if A_IN_REGISTERS
#define wgmma(sums, a, b, offset) multiply_columns(sums, a, (b) + (offset))
#else
INLINE void wgmma(accumulator *sums, shared_address a, shared_address b, uint offset) {
    const int row = WARP % 4 * 16 + LANE / 4, t = LANE % 4;
    a += offset, b += offset;
    multiply_columns(sums, (uint4)(piece_at(a, row, t), piece_at(a, row + 8, t), piece_at(a, row, t + 4),
                                   piece_at(a, row + 8, t + 4)), b);
}

INLINE void wgmma_from_zero(accumulator *sums, shared_address a, shared_address b) {
    for (int j = 0; j < TILE_N / 2; j++) sums[j] = 0;
    wgmma(sums, a, b, 0);
}
#endif

typedef struct {
    ulong matrices, row_bytes, matrix_bytes;
    int length, rows, box_rows;
} tensor_map;

INLINE void create_map(global uchar *map, shared_address draft, global const void *matrices, int length,
                       int rows, int count, ulong row_bytes, ulong matrix_bytes, int box_rows) {
    *(global tensor_map *)map = (tensor_map){(ulong)matrices, row_bytes, matrix_bytes, length, rows, box_rows};
}

CALLED void copy_box(shared_address to, global const uchar *map, int byte, int row, int batch,
                     shared_address signal, bool to_all) {
    const tensor_map of = *(global const tensor_map *)map;
    global const uchar *first =
        (global const uchar *)of.matrices + batch * of.matrix_bytes + row * of.row_bytes + byte;
    for (int i = 0; i < of.box_rows * 128; i++)
        AT(uchar, swizzled(to + i)) =
            row + i / 128 < of.rows && byte + i % 128 >= 0 && byte + i % 128 < of.length
                ? first[i / 128 * of.row_bytes + i % 128] : 0;
}

CALLED void store_box(global const uchar *map, shared_address from, int byte, int row, int batch) {
    const tensor_map of = *(global const tensor_map *)map;
    global uchar *first = (global uchar *)of.matrices + batch * of.matrix_bytes + row * of.row_bytes + byte;
    for (int i = 0; i < of.box_rows * 128; i++)
        if (row + i / 128 < of.rows && byte + i % 128 < of.length)
            first[i / 128 * of.row_bytes + i % 128] = AT(uchar, swizzled(from + i));
}

CALLED void store_transposed(shared_address row, uint4 matrices) {
    const uint pairs[4] = {matrices.x, matrices.y, matrices.z, matrices.w};
    for (int i = 0; i < 8; i++)
        AT(ushort, sub_group_shuffle(row, i / 2 * 8 + LANE % 4 * 2 + i % 2) + LANE / 4 * 2) = pairs[i / 2] >> i % 2 * 16;
}

#define raise_flag(flag) atomic_xchg(flag, 1)
#define wait_for_flag(flag) while (!atomic_or(flag, 0))
#define team_barrier(team) barrier(CLK_LOCAL_MEM_FENCE)
#define wait_for_stored_boxes()
#define wait_for_turn(team)
#define pass_turn(team)
#define acquire_map(map)
#define prefetch_map(map)
#define expect_bytes(signal, bytes)
#define wait_for_signal(signal, parity) barrier(CLK_LOCAL_MEM_FENCE)
#define pinned(fragment) (fragment)
#define begin_products()
#define commit_products()
#define WAIT_FOR_PRODUCTS(groups_left)
#define pin_sums(sums)
#define publish_shared()
#define create_signal(signal, arrivals)
#define arrive(signal, group)
#define arrive_after_copies(signal)
#define is_elected() (LANE == 0)
#define cluster_barrier()
#define wait_until_free(signal, parity)
