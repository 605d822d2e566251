// Hopper's own instructions. The driver compiles OpenCL for sm_90, which lacks them, so they pass through it
// as comments; the host then uncovers them in the PTX, names sm_90a as its target and loads that. It also
// defines WGMMA_SUMS, WGMMA_OPERANDS and WGMMA_INPUT_n, whose lengths depend on TILE_N.

#if CUDA
#define HOPPER(instruction) instruction
#else
#define HOPPER(instruction) "//sm_90a " instruction
#endif

#ifndef CLUSTER
#define CLUSTER 1
#endif

#if MUL_I8
#define WGMMA_FLAGS ";"
#elif MUL_TF32 || MUL_F8
#define WGMMA_FLAGS ", 1, 1;"
#elif A_IN_REGISTERS
#define WGMMA_FLAGS ", 1, 1, 0;"
#else
#define WGMMA_FLAGS ", 1, 1, 0, 0;"
#endif
#define WGMMA(a, b, keeps_sums)                                                          \
    HOPPER("wgmma.mma_async.sync.aligned.m64n" STRING(TILE_N) MMA_K MMA_SUM MMA_OPERANDS \
           " {" WGMMA_SUMS "}, " a ", " b ", " #keeps_sums WGMMA_FLAGS)

// Rows of 128 swizzled bytes, 1024 bytes to each group of eight. They start so many bytes into a tile, which
// costs one instruction where that is a constant.
INLINE ulong describe(shared_address tile, uint offset) {
    return upsample(1u << 30 | 1024 >> 4, tile / 16 + offset / 16);
}

// Four warps multiply 64 rows by TILE_N columns by 32 bytes of k, each warp's 16 rows laid out as for `mma`.
#if A_IN_REGISTERS
INLINE void wgmma(accumulator *sums, uint4 a, shared_address b, uint offset) {
    asm volatile(WGMMA("{" WGMMA_INPUT_0 ", " WGMMA_INPUT_1 ", " WGMMA_INPUT_2 ", " WGMMA_INPUT_3 "}",
                       WGMMA_INPUT_4, 1)
                 : WGMMA_OPERANDS(sums) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(describe(b, offset)));
}
#else
INLINE void wgmma(accumulator *sums, shared_address a, shared_address b, uint offset) {
    asm volatile(WGMMA(WGMMA_INPUT_0, WGMMA_INPUT_1, 1)
                 : WGMMA_OPERANDS(sums) : "l"(describe(a, offset)), "l"(describe(b, offset)));
}

INLINE void wgmma_from_zero(accumulator *sums, shared_address a, shared_address b) {
    asm volatile(WGMMA(WGMMA_INPUT_0, WGMMA_INPUT_1, 0)
                 : WGMMA_OPERANDS(sums) : "l"(describe(a, 0)), "l"(describe(b, 0)));
}
#endif

INLINE void begin_products(void) { asm volatile(HOPPER("wgmma.fence.sync.aligned;") ::: "memory"); }
INLINE void commit_products(void) { asm volatile(HOPPER("wgmma.commit_group.sync.aligned;") ::: "memory"); }
#define WAIT_FOR_PRODUCTS(groups_left) \
    asm volatile(HOPPER("wgmma.wait_group.sync.aligned %0;") ::"n"(groups_left) : "memory")

// These keep the compiler from moving the making or the use of a register across a fence or a wait.
INLINE void pin_sums(accumulator *sums) { asm volatile("" : WGMMA_OPERANDS(sums) :: "memory"); }

INLINE uint4 pinned(uint4 fragment) {
    uint x = fragment.x, y = fragment.y, z = fragment.z, w = fragment.w;
    asm volatile("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w) :: "memory");
    return VECTOR(uint4)(x, y, z, w);
}

// Makes what this item wrote to shared memory visible to the copy engine.
INLINE void publish_shared(void) { asm volatile(HOPPER("fence.proxy.async.shared::cta;") ::: "memory"); }

// A signal is 8 bytes of shared memory. Its parity flips each time that so many have arrived, and that any bytes
// which they expect have landed.
INLINE void create_signal(shared_address signal, int arrivals) {
    asm volatile(HOPPER("mbarrier.init.shared::cta.b64 [%0], %1;") ::"r"(signal), "r"(arrivals) : "memory");
}

// At the signal in this group of the cluster.
INLINE void arrive(shared_address signal, uint group) {
#if CLUSTER > 1
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                 " mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(signal), "r"(group) : "memory");
#else
    asm volatile(HOPPER("mbarrier.arrive.shared::cta.b64 _, [%0];") ::"r"(signal) : "memory");
#endif
}

// Once all that this item has copied so far has landed.
INLINE void arrive_after_copies(shared_address signal) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(signal) : "memory");
}

// This orders only the making of signals. A barrier that ordered all of memory would wait for every store.
INLINE void cluster_barrier(void) {
    asm volatile(HOPPER("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;")
                 ::: "memory");
}

INLINE void expect_bytes(shared_address signal, int bytes) {
    asm volatile(HOPPER("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;")
                 ::"r"(signal), "r"(bytes) : "memory");
}

INLINE void wait_for_signal(shared_address signal, uint parity) {
    asm volatile(HOPPER("{ .reg .pred landed; AGAIN:")
                 " mbarrier.try_wait.parity.shared::cta.b64 landed, [%0], %1;"
                 " @!landed bra AGAIN; }" ::"r"(signal), "r"(parity) : "memory");
}

#define wait_until_free wait_for_signal  // Only the warps that copy call this one.

// True in one lane. Unlike a test of LANE, it lets the assembler keep addresses in the warp's common registers.
INLINE bool is_elected(void) {
    uint elected;
    asm volatile(HOPPER("{ .reg .pred one; elect.sync _|one, -1; selp.u32 %0, 1, 0, one; }") : "=r"(elected));
    return elected;
}

// Four warps wait for their turn until the four before them pass it on.
INLINE void wait_for_turn(uint team) {
    if (ITEMS > 128) asm volatile("bar.sync %0, 256;" ::"r"(1 + team) : "memory");
}

INLINE void pass_turn(uint team) {
    if (ITEMS > 128) asm volatile("bar.arrive %0, 256;" ::"r"(1 + team) : "memory");
}

INLINE void team_barrier(uint team) { asm volatile("bar.sync %0, 128;" ::"r"(4 + team) : "memory"); }

// The reverse of load_matrices, but with each matrix of 16-bit values transposed.
INLINE void store_transposed(shared_address row, uint4 matrices) {
    asm volatile(HOPPER("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};")
                 ::"r"(row), "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w) : "memory");
}

// A tensor map is 128 opaque bytes that tell the copy engine of a batch of matrices of bytes, to be copied in
// boxes of `box_rows` swizzled rows with zeros past the edges. OpenCL's host cannot make one, so a whole warp
// drafts it in shared memory.
#define SET_FIELD(field, type, value) \
    " tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " value ";"

INLINE void create_map(global uchar *map, shared_address draft, global const void *matrices, int length,
                       int rows, int count, ulong row_bytes, ulong matrix_bytes, int box_rows) {
    asm volatile("st.shared.b32 [%0], 0; bar.warp.sync -1;" ::"r"(draft + 4 * (uint)LANE) : "memory");
    if (LANE == 0)
        asm volatile(HOPPER("") SET_FIELD("global_address", "b64", "%1") SET_FIELD("rank", "b32", "2")
                     SET_FIELD("box_dim", "b32", "0, 128") SET_FIELD("box_dim", "b32", "1, %2")
                     SET_FIELD("box_dim", "b32", "2, 1") SET_FIELD("global_dim", "b32", "0, %3")
                     SET_FIELD("global_dim", "b32", "1, %4") SET_FIELD("global_dim", "b32", "2, %5")
                     SET_FIELD("global_stride", "b64", "0, %6") SET_FIELD("global_stride", "b64", "1, %7")
                     SET_FIELD("element_stride", "b32", "0, 1") SET_FIELD("element_stride", "b32", "1, 1")
                     SET_FIELD("element_stride", "b32", "2, 1") SET_FIELD("elemtype", "b32", "0")
                     SET_FIELD("interleave_layout", "b32", "0") SET_FIELD("swizzle_mode", "b32", "3")
                     SET_FIELD("fill_mode", "b32", "0")
                     ::"r"(draft), "l"((ulong)matrices), "r"(box_rows), "r"(length), "r"(rows), "r"(count),
                     "l"(row_bytes), "l"(matrix_bytes) : "memory");
    asm volatile(HOPPER("bar.warp.sync -1;")
                 " tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
                 " [%0], [%1], 128;"
                 " cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                 ::"l"((ulong)map), "r"(draft) : "memory");
}

// Each item that will use a map calls this first. It waits for all that the copy engine is doing for the group,
// which can take two microseconds. So every map is acquired before any is prefetched or used.
INLINE void acquire_map(global const uchar *map) {
    asm volatile(HOPPER("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;") ::"l"((ulong)map) : "memory");
}

INLINE void prefetch_map(global const uchar *map) {
    asm volatile(HOPPER("prefetch.tensormap [%0];") ::"l"((ulong)map) : "memory");
}

// A copy `to_all` lands at the same place in each group of the cluster, and counts at each one's signal.
#define LANDS ".shared::cluster.global.mbarrier::complete_tx::bytes"
#define ALL_GROUPS ((ushort)((1 << CLUSTER) - 1))

INLINE void copy_box(shared_address to, global const uchar *map, int byte, int row, int batch,
                     shared_address signal, bool to_all) {
    if (to_all)
        asm volatile(HOPPER("cp.async.bulk.tensor.3d" LANDS ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;")
                     ::"r"(to), "l"((ulong)map), "r"(byte), "r"(row), "r"(batch), "r"(signal), "h"(ALL_GROUPS)
                     : "memory");
    else
        asm volatile(HOPPER("cp.async.bulk.tensor.3d" LANDS " [%0], [%1, {%2, %3, %4}], [%5];")
                     ::"r"(to), "l"((ulong)map), "r"(byte), "r"(row), "r"(batch), "r"(signal) : "memory");
}

// What lies past the edges is dropped.
INLINE void store_box(global const uchar *map, shared_address from, int byte, int row, int batch) {
    asm volatile(HOPPER("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];")
                 " cp.async.bulk.commit_group;" ::"l"((ulong)map), "r"(byte), "r"(row), "r"(batch), "r"(from) : "memory");
}

// Until the engine has read all the boxes that this item gave it.
INLINE void wait_for_stored_boxes(void) { asm volatile(HOPPER("cp.async.bulk.wait_group.read 0;") ::: "memory"); }

// An item of another group that sees the flag also sees all that this item stored before it.
INLINE void raise_flag(global uint *flag) {
    asm volatile("st.release.gpu.global.u32 [%0], 1;" ::"l"((ulong)flag) : "memory");
}

// The lanes leave together, so the assembler can still keep what they share in the warp's common registers.
INLINE void wait_for_flag(global const uint *flag) {
    asm volatile("{ .reg .pred raised; .reg .b32 seen; AGAIN: ld.acquire.gpu.global.u32 seen, [%0];"
                 " setp.ne.u32 raised, seen, 0; vote.sync.all.pred raised, raised, -1; @!raised bra.uni AGAIN; }"
                 ::"l"((ulong)flag) : "memory");
}
