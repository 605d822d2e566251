// Plain types on wgmma, both operands from shared memory. Each four warps have FRAGMENTS times 64 rows and every
// column. One step's products stay in flight while the next are issued, so copies run STAGES - 2 steps ahead.

#include "tensor_dense.h"
#include "ptx_hopper.h"

KERNEL void matmul(global const uchar *restrict a, global const uchar *restrict b, global output *restrict c) {
    DECLARE_SHARED(stages, STAGES * STAGE_BYTES);
    const work mine = find_work(STEPS);
    const uint warp = WARP, row = warp / 4 * 64 * FRAGMENTS;
    accumulator sums[FRAGMENTS][TILE_N / 2] = {{0}};

    UNROLL for (int ahead = 0; ahead < STAGES - 2; ahead++)
        copy_step(stages + ahead * STAGE_BYTES, a, b, mine, mine.first_step + ahead);
    uint reading = 0, filling = STAGES - 2;
    UNROLL for (int i = 0; i < FRAGMENTS; i++) pin_sums(sums[i]);
    _Pragma("nounroll") for (int step = mine.first_step; step < mine.end_step; step++) {
        WAIT_FOR_COPIES(STAGES - 3);
        publish_shared();
        barrier(CLK_LOCAL_MEM_FENCE);
        const shared_address a_tile = stages + reading * STAGE_BYTES, b_tile = a_tile + A_STAGE_BYTES;
        begin_products();
        UNROLL for (int slice = 0; slice < 128; slice += 32)
            UNROLL for (int i = 0; i < FRAGMENTS; i++)
                wgmma(sums[i], a_tile + (row + 64 * i) * 128 + slice, b_tile + slice);
        commit_products();
        copy_step(stages + filling * STAGE_BYTES, a, b, mine, step + STAGES - 2);
        WAIT_FOR_PRODUCTS(1);
        filling = next_stage(filling);
        reading = next_stage(reading);
    }
    WAIT_FOR_PRODUCTS(0);
    UNROLL for (int i = 0; i < FRAGMENTS; i++) {
        pin_sums(sums[i]);
        store_fragment(c, mine, row + 64 * i + warp % 4 * 16, 0, sums[i], TILE_N);
    }
}
