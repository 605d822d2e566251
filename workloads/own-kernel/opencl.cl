// One output a work-item, from square tiles in local memory. wdsl defines the sizes, the strides and TILE.

kernel void matmul(global const float *a, global const float *b, global float *c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = get_local_id(0), y = get_local_id(1);
    const int row = get_global_id(0), column = get_global_id(1), batch = get_global_id(2);
    a += batch * A_BATCH_STRIDE + row * A_ROW_STRIDE;
    b += batch * B_BATCH_STRIDE + column * B_COLUMN_STRIDE;
    c += batch * C_BATCH_STRIDE + column * C_COLUMN_STRIDE + row;

    float sum = 0;
    for (int start = 0; start < K; start += TILE) {
        a_tile[y][x] = row < M && start + y < K ? a[(start + y) * A_COLUMN_STRIDE] : 0;
        b_tile[y][x] = column < N && start + x < K ? b[(start + x) * B_ROW_STRIDE] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++) sum += a_tile[i][x] * b_tile[y][i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < M && column < N) *c = BETA == 0 ? ALPHA * sum : ALPHA * sum + BETA * *c;
}
