// NVIDIA's tensor cores and asynchronous copies, as inline PTX for compute capability 8.0 and later.

#define LANE (get_local_id(0) % 32)
// Through a shuffle, so that the assembler knows it to be the same across the warp.
#define WARP uniform(get_local_id(0) / 32)

INLINE uint uniform(uint value) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}

// The value of the lane whose number differs from this one's by `bits`.
INLINE uint swap_lanes(uint value, int bits) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(bits));
    return value;
}

// The value of the lane at this place among the four that share a row. Not being volatile, it is fetched only once.
INLINE uint from_one_of_four(uint value, int place) {
    uint fetched;
    asm("shfl.sync.idx.b32 %0, %1, %2, 0x1c1f, -1;" : "=r"(fetched) : "r"(value), "r"(place));
    return fetched;
}

// Orders what the warp's lanes write to shared memory and read from it.
INLINE void warp_barrier(void) { asm volatile("bar.warp.sync -1;" ::: "memory"); }

// The driver caps `local` arguments at 48 KB but not `local` arrays, and a local pointer is a shared address.
typedef uint shared_address;
#if !CUDA
#define DECLARE_SHARED(name, bytes)               \
    local uint4 name##_storage[(bytes) / 16 + 64]; \
    const shared_address name = ((uint)(size_t)name##_storage + 1023) & ~1023u
#endif

// 16 bytes, of which those past `bytes` are zeros.
INLINE void copy_async(shared_address to, global const void *from, int bytes) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 ::"r"(to), "l"((ulong)from), "r"(bytes) : "memory");
}

// Zero, one, two or four words.
INLINE void copy_words(shared_address to, global const void *from, int words) {
    const ulong source = (ulong)from;
    if (words == 4) asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(source) : "memory");
    if (words == 2) asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(to), "l"(source) : "memory");
    if (words == 1) asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(source) : "memory");
}

INLINE void load_words(uint *to, shared_address from, int words) {
    if (words == 4)
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
    if (words == 2) asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(to[0]), "=r"(to[1]) : "r"(from) : "memory");
    if (words == 1) asm volatile("ld.shared.b32 %0, [%1];" : "=r"(to[0]) : "r"(from) : "memory");
}

INLINE uint load_short(shared_address from) {
    uint bits;
    asm volatile("ld.shared.u16 %0, [%1];" : "=r"(bits) : "r"(from) : "memory");
    return bits;
}

INLINE void commit_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define WAIT_FOR_COPIES(groups_left) asm volatile("cp.async.wait_group %0;" ::"n"(groups_left) : "memory")

// Four matrices of 8 rows by 16 bytes. Lane l names row l % 8 of matrix l / 8, and gets word l % 4 of row l /
// 4 of each.
INLINE uint4 load_matrices(shared_address row) {
    uint x, y, z, w;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(row) : "memory");
    return VECTOR(uint4)(x, y, z, w);
}

// Two f16 values in a word. These functions write no register twice: where one that wgmma reads is written so,
// the assembler waits after every product.
INLINE uint halves(float low, float high) {
    uint pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// word & mask | rest, which the compiler would make two instructions of.
INLINE uint masked_over(uint word, uint mask, uint rest) {
    uint joined;
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(joined) : "r"(word), "r"(mask), "r"(rest));
    return joined;
}

// The masked bits of one word, and the other bits of another.
INLINE uint merged(uint word, uint other, uint mask) {
    uint joined;
    asm("lop3.b32 %0, %1, %2, %3, 0xe4;" : "=r"(joined) : "r"(word), "r"(other), "r"(mask));
    return joined;
}

INLINE uint multiply_halves(uint pair, uint scale) {
    uint product;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(product) : "r"(pair), "r"(scale));
    return product;
}

// (pair - bias) * scale + offset
INLINE uint scale_halves(uint pair, uint bias, uint scale, uint offset) {
    uint levels, values;
    asm("sub.rn.f16x2 %0, %1, %2;" : "=r"(levels) : "r"(pair), "r"(bias));
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(values) : "r"(levels), "r"(scale), "r"(offset));
    return values;
}

#if MUL_F8_E4M3
// Two e4m3 values in 16 bits.
INLINE uint e4m3_pair(float low, float high) {
    ushort pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}
#endif

#if A_F8_E5M2
#define A_BYTE ".e5m2"
#elif MUL_F8
#define A_BYTE ".e4m3"
#elif A_U8
#define A_BYTE ".u8"
#else
#define A_BYTE ".s8"
#endif
#if B_F8_E5M2
#define B_BYTE ".e5m2"
#elif MUL_F8
#define B_BYTE ".e4m3"
#elif B_U8
#define B_BYTE ".u8"
#else
#define B_BYTE ".s8"
#endif

#if MUL_I8
#define MMA_SUM ".s32"
#define SUM(value) "+r"(value)
#else
#define MMA_SUM ".f32"
#define SUM(value) "+f"(value)
#endif
#if MUL_I8 || MUL_F8
#define MMA_K "k32"
#define MMA_OPERANDS A_BYTE B_BYTE
#elif MUL_F16
#define MMA_K "k16"
#define MMA_OPERANDS ".f16.f16"
#elif MUL_BF16
#define MMA_K "k16"
#define MMA_OPERANDS ".bf16.bf16"
#elif MUL_TF32
#define MMA_K "k8"
#define MMA_OPERANDS ".tf32.tf32"
#endif

// 16 rows by 8 columns by 32 bytes of k (64 for f64). With g = lane / 4 and t = lane % 4, `a` holds piece t
// of k for rows g and g + 8, then piece t + 4 for both; `b0` and `b1` hold those pieces of column g; and
// `sums` columns 2t and 2t + 1 of row g, then of row g + 8.
#if MUL_F64
INLINE double2 load_doubles(shared_address from) {
    double x, y;
    asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(x), "=d"(y) : "r"(from) : "memory");
    return VECTOR(double2)(x, y);
}

INLINE void mma_8x8x4(double *sums, double a, double b) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[0]), "+d"(sums[1]) : "d"(a), "d"(b));
}

INLINE void mma(double *sums, double4 a, double b0, double b1) {
#if COMPUTE_CAPABILITY >= 90
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                 : "d"(a.x), "d"(a.y), "d"(a.z), "d"(a.w), "d"(b0), "d"(b1));
#else
    mma_8x8x4(sums, a.x, b0), mma_8x8x4(sums + 2, a.y, b0);
    mma_8x8x4(sums, a.z, b1), mma_8x8x4(sums + 2, a.w, b1);
#endif
}
#else
INLINE void mma(accumulator *sums, uint4 a, uint b0, uint b1) {
    asm volatile("mma.sync.aligned.m16n8" MMA_K ".row.col" MMA_SUM MMA_OPERANDS MMA_SUM
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}
#endif
