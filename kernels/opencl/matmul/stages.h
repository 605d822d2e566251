// The ring of stages that Hopper's copy engine fills, in a kernel that has declared STAGE_BYTES. Each stage has
// two signals: one says that it is full, and the other that every warp has left it. The group's last warp starts
// the engine's copies, besides doing its share of the product. Gathered columns are copied by every warp.
//
// The groups of a cluster share an operand. Each copies its part of it into all of them, so a stage is free only
// once the warps of the whole cluster have left it.

#include "ptx_hopper.h"

#define SIGNALS_BYTES 128
#define MAP_BYTES 128
#define FULL(stages, stage) ((stages) + STAGES * STAGE_BYTES + 16 * (stage))
#define FREE(stages, stage) (FULL(stages, stage) + 8)
#define STARTS_COPIES (WARP == ITEMS / 32 - 1)

#if CLUSTER > 1
#undef KERNEL
#define KERNEL kernel __launch_bounds__(ITEMS) __cluster_dims__(CLUSTER, 1, 1)
#elif CUDA && ITEMS == 256 && FRAGMENTS * TILE_N <= 80 && A_IN_REGISTERS
#undef KERNEL
#define KERNEL kernel __launch_bounds__(ITEMS, 2)  // It would take just too many registers for two groups to fit.
#endif

typedef struct {
    uint stage, parity;
} place_in_ring;

INLINE place_in_ring after(place_in_ring place) {
    const bool wraps = place.stage == STAGES - 1;
    place.stage = wraps ? 0 : place.stage + 1, place.parity ^= wraps;
    return place;
}

INLINE void create_stages(shared_address stages, int copying_items) {
    if (get_local_id(0) == 0) {
        UNROLL for (int stage = 0; stage < STAGES; stage++) {
            create_signal(FULL(stages, stage), copying_items);
            create_signal(FREE(stages, stage), CLUSTER * ITEMS / 32);
        }
        publish_shared();
    }
    if (CLUSTER > 1) cluster_barrier();
    else barrier(CLK_LOCAL_MEM_FENCE);
}

// A warp calls this, and the lane that gets true starts the copies. A new signal counts as having flipped once,
// so the first round is free.
INLINE bool claim_stage(shared_address stages, place_in_ring place) {
    wait_until_free(FREE(stages, place.stage), place.parity ^ 1);
    if (!is_elected()) return false;
    expect_bytes(FULL(stages, place.stage), STAGE_BYTES);
    return true;
}

INLINE void leave_stage(shared_address stages, uint stage) {
    if (LANE < CLUSTER) arrive(FREE(stages, stage), LANE);
}

// No group may end while another can still signal it. `place` follows the last stage that was read.
INLINE void close_stages(shared_address stages, place_in_ring place) {
    if (CLUSTER == 1 || !STARTS_COPIES) return;
    NO_UNROLL for (int i = 0; i < STAGES; i++, place = after(place))
        wait_until_free(FREE(stages, place.stage), place.parity ^ 1);
}
