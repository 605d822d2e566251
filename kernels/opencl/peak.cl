// A device's ceilings. `multiply` runs CHAINS independent chains of `steps` from registers, on the unit that a UNIT_
// macro names, through the same functions as the matmul kernels. With no such macro, two kernels read memory.
// Operands come from a buffer and results may go to one, so that no compiler can leave the work out.
#include "matmul/types.h"

#define EACH(index, count) UNROLL for (int index = 0; index < (count); index++)
#define UNROLLED_STEPS 8
#define UNLIKELY 0x9e3779b9u

#if UNIT_FMA
#if MUL_F16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define SUMS 1
#define ADD_PRODUCTS(sum) sum[0] = fma(sum[0], (LANE_TYPE)(a.x), (LANE_TYPE)(b.x))
#elif UNIT_DOT
#include "matmul/dot.h"
#define SUMS 1
#define ADD_PRODUCTS(sum) sum[0] = add_dot(sum[0], sum[0], a.x)
#elif UNIT_MMA
#include "matmul/ptx.h"
#define SUMS 4
#define ADD_PRODUCTS(sum) mma(sum, a, b.x, b.y)
#elif UNIT_WGMMA
#include "matmul/ptx.h"
#include "matmul/ptx_hopper.h"
#define SUMS (TILE_N / 2)
#define ADD_PRODUCTS(sum) wgmma(sum, tile, tile, 0)
#endif

#ifdef SUMS
kernel void multiply(global const uint *inputs, global uint *sink, int steps) {
    global const uint *mine = inputs + get_local_id(0);
#if UNIT_WGMMA  // Its operands are in shared memory.
    DECLARE_SHARED(tile, TILE_N * 128);
    for (uint at = 4 * get_local_id(0); at < TILE_N * 128; at += 4 * get_local_size(0))
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(tile + at), "r"(mine[0]) : "memory");
    publish_shared();
    barrier(CLK_LOCAL_MEM_FENCE);
#elif UNIT_MMA && MUL_F64
    const double4 a = convert_double4(vload4(0, mine));
    const double2 b = convert_double2(vload2(2, mine));
#else
    const uint4 a = vload4(0, mine);
    const uint2 b = vload2(2, mine);
#endif
    LANE_TYPE sums[CHAINS][SUMS];
    EACH(chain, CHAINS) EACH(i, SUMS) sums[chain][i] = (LANE_TYPE)(mine[8 + chain * SUMS + i]);

#if UNIT_WGMMA
    pin_sums(sums[0]);
#endif
    NO_UNROLL for (int done = 0; done < steps; done += UNROLLED_STEPS) {
#if UNIT_WGMMA
        begin_products();
#endif
        EACH(repeat, UNROLLED_STEPS) EACH(chain, CHAINS) ADD_PRODUCTS(sums[chain]);
#if UNIT_WGMMA
        commit_products();
        WAIT_FOR_PRODUCTS(1);
#endif
    }
#if UNIT_WGMMA
    WAIT_FOR_PRODUCTS(0);
    pin_sums(sums[0]);
#endif

    LANE_TYPE total = 0;
    EACH(chain, CHAINS) EACH(i, SUMS) total += sums[chain][i];
    if (mine[0] == UNLIKELY) *(global LANE_TYPE *)sink = total;
}
#else
// Neighbouring work-items read neighbouring bytes, as a GPU likes.
kernel void read_together(global const uint4 *inputs, global uint *sink) {
    uint4 seen = 0;
    EACH(i, READS) seen += inputs[(get_group_id(0) * READS + i) * get_local_size(0) + get_local_id(0)];
    if ((seen.x ^ seen.y ^ seen.z ^ seen.w) == UNLIKELY) *sink = 0;
}

#if SOFTWARE
// Each work-item reads a long run of its own, as a CPU likes.
kernel void read_apart(global const uint16 *inputs, global uint *sink, int lines) {
    uint16 seen = 0;
    for (int i = 0; i < lines / 4; i++)
        EACH(quarter, 4) seen += inputs[(4 * get_global_id(0) + quarter) * (lines / 4) + i];
    if (any(seen == UNLIKELY)) *sink = 0;
}
#endif
#endif
