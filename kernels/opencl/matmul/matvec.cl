// For a few columns, where reading A is the whole cost: A goes straight to registers. An item has ITEM_M rows
// and every LANES-th piece of k, and the lanes' sums meet in local memory. A piece is a unit, or 4 plain
// values.

#include "operands.h"

#define ITEMS_M (TILE_M / ITEM_M)
#if INT_DOT
#include "dot.h"
typedef quantized b_input;
#else
typedef b_element b_input;
#endif

// So many neighbouring items lie along k before the next take other rows: this follows A's order in memory.
#define NEIGHBOURS (A_BLOCKS ? 4 : A_K_MAJOR ? LANES : 1)
#define PIECES CEIL_DIV(K, A_BLOCKS ? 32 : 4)

INLINE accumulator add_products(accumulator sum, accumulator4 a, accumulator4 b) {
    return a.w * b.w + (a.z * b.z + (a.y * b.y + (a.x * b.x + sum)));
}

INLINE int column_of(work mine, int j) { return min(source_of(mine.with, mine.column + j), B_COLUMNS - 1); }

#if A_BLOCKS
#define ROW(item_m, i) ((item_m) + (i) * ITEMS_M)

INLINE void add_piece(global const uchar *a, global const b_input *b, work mine, int item_m, int piece,
                      float sums[TILE_N][ITEM_M]) {
    unit rows[ITEM_M];
    UNROLL for (int i = 0; i < ITEM_M; i++)
        rows[i] = fetch_unit(a, mine.matrix, mine.row + ROW(item_m, i), piece);
    UNROLL for (int j = 0; j < TILE_N; j++) {
#if INT_DOT
        const quantized column = fetch_quantized(b, mine, mine.column + j, piece);
        UNROLL for (int i = 0; i < ITEM_M; i++)
            UNROLL for (int sub = 0; sub < SUB_BLOCKS; sub++) {
                int dot = 0;
                UNROLL for (int quad = sub * SUB_BLOCK / 4; quad < (sub + 1) * SUB_BLOCK / 4; quad++)
                    dot = add_dot(dot, signed_levels(&rows[i], quad), quad_of(&column, quad));
                sums[j][i] += scale_of(&rows[i], sub) * column.terms.x * dot;
                if (HAS_MIN) sums[j][i] -= min_of(&rows[i], sub) * sum_of(&column, sub);
            }
#else
        const int column = column_of(mine, j);
        UNROLL for (int quad = 0; quad < 8; quad++) {
            const int k = piece * 32 + quad * 4;
            const float4 values = along_k_B(batch_B(b, mine.batch), column, k, K % 32 != 0);
            UNROLL for (int i = 0; i < ITEM_M; i++)
                sums[j][i] = add_products(sums[j][i], decoded(&rows[i], quad), values);
        }
#endif
    }
}
#else
#define ROW(item_m, i) ((item_m) * 4 + (i))

INLINE void add_piece(global const a_element *a, global const b_input *b, work mine, int item_m, int piece,
                      accumulator sums[TILE_N][4]) {
    const int row = mine.row + ROW(item_m, 0), k = piece * 4;
    accumulator4 lines[4];
    UNROLL for (int i = 0; i < 4; i++)
        lines[i] = widen_A(fetch_A(batch_A(a, mine.matrix), (A_K_MAJOR ? row : k) + i, A_K_MAJOR ? k : row,
                                   M % TILE_M || K % 4));
    UNROLL for (int j = 0; j < TILE_N; j++) {
        const accumulator4 column = along_k_B(batch_B(b, mine.batch), column_of(mine, j), k, false);
#if A_K_MAJOR
        UNROLL for (int i = 0; i < 4; i++) sums[j][i] = add_products(sums[j][i], lines[i], column);
#else
        const accumulator4 rows =
            lines[0] * column.x + lines[1] * column.y + lines[2] * column.z + lines[3] * column.w;
        sums[j][0] += rows.x, sums[j][1] += rows.y, sums[j][2] += rows.z, sums[j][3] += rows.w;
#endif
    }
}
#endif

KERNEL void matmul(global const a_element *restrict a, global const b_input *restrict b,
                   global output *restrict c, TABLE_PARAMETERS) {
    SHARED accumulator partial[TILE_N * TILE_M][LANES + 1];
    WAIT_FOR_EARLIER_LAUNCHES();
    TAKE_WORK(CEIL_DIV(PIECES, LANES));
    const uint item = get_local_id(0), item_m = item / NEIGHBOURS % ITEMS_M;
    const int lane = item / (NEIGHBOURS * ITEMS_M) * NEIGHBOURS + item % NEIGHBOURS;
    accumulator sums[TILE_N][ITEM_M] = {{0}};

    const int end = min(mine.end_step * LANES, PIECES);
    int piece = mine.first_step * LANES + lane;
    for (; PIECES_IN_FLIGHT > 1 && piece + (PIECES_IN_FLIGHT - 1) * LANES < end;
         piece += PIECES_IN_FLIGHT * LANES)
        UNROLL for (int i = 0; i < PIECES_IN_FLIGHT; i++)
            add_piece(a, b, mine, item_m, piece + i * LANES, sums);
    for (; piece < end; piece += LANES) add_piece(a, b, mine, item_m, piece, sums);

    UNROLL for (int j = 0; j < TILE_N; j++)
        UNROLL for (int i = 0; i < ITEM_M; i++) partial[j * TILE_M + ROW(item_m, i)][lane] = sums[j][i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint element = item; element < TILE_N * TILE_M; element += ITEMS) {
        accumulator sum = 0;
        for (int other = 0; other < LANES; other++) sum += partial[element][other];
        store(c, mine, mine.row + element % TILE_M, slot_of(with, mine.column + element / TILE_M), sum);
    }
}
