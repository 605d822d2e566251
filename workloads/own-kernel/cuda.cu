// One output a thread, from square tiles in shared memory. wdsl defines the sizes, the strides and TILE.
#include <cuda_fp16.h>

extern "C" __global__ void matmul(const half *a, const half *b, float *c) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.x * TILE + x, column = blockIdx.y * TILE + y, batch = blockIdx.z;
    a += batch * A_BATCH_STRIDE + row * A_ROW_STRIDE;
    b += batch * B_BATCH_STRIDE + column * B_COLUMN_STRIDE;
    c += batch * C_BATCH_STRIDE + column * C_COLUMN_STRIDE + row;

    float sum = 0;
    for (int start = 0; start < K; start += TILE) {
        a_tile[y][x] = row < M && start + y < K ? __half2float(a[(start + y) * A_COLUMN_STRIDE]) : 0;
        b_tile[y][x] = column < N && start + x < K ? __half2float(b[(start + x) * B_ROW_STRIDE]) : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[i][x] * b_tile[y][i];
        __syncthreads();
    }
    if (row < M && column < N) *c = BETA == 0 ? ALPHA * sum : ALPHA * sum + BETA * *c;
}
