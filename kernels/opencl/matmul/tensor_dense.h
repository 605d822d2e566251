// Plain operands, and the fp8 formats, pass through shared memory on their way to the tensor cores, 128 bytes
// of k a step. Both have k contiguous in rows that start on 16 bytes: a pass packs any that is not so.
//
// The tensor cores add 8-bit floats in about 13 bits. So they sum at most one step of those at a time, and
// the kernels add up such parts in f32.

#include "operands.h"
#include "tensor_tile.h"
#include "scaled_f8.h"

#define K_BYTES (K * (int)sizeof(STORED(MUL_TYPE)))
#define STEPS CEIL_DIV(K_BYTES + (COLUMN_STEP - 1) * 16, 128)  // wgmma.cl may start 16 bytes before k.
#define A_STAGE_BYTES (TILE_M * 128)
#define STAGE_BYTES ((TILE_M + TILE_N) * 128)
