// Makes the OpenCL C of kernels/opencl compile as CUDA C++. It holds only the words and functions that those
// sources use; README.md lists what they must do without.

typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long ulong;
#define char schar  // On an Arm host CUDA's own is unsigned.

// CUDA's own spellings of these two expand to words that OpenCL takes for address spaces.
#undef __global__
#undef __shared__
#define kernel extern "C" __attribute__((__global__))
#define SHARED __attribute__((__shared__))
#define global
#define local
#define reqd_work_group_size(x, y, z) launch_bounds(x)
// With `__restrict__` the compiler may move a load ahead of WAIT_FOR_EARLIER_LAUNCHES.
#define restrict

#define get_local_id(axis) threadIdx.x
#define get_local_size(axis) blockDim.x
#define get_group_id(axis) ((size_t)blockIdx.x)
#define get_num_groups(axis) gridDim.x
#define get_global_id(axis) (get_group_id(0) * blockDim.x + threadIdx.x)
#define NO_UNROLL _Pragma("unroll 1")
#define barrier(memory) __syncthreads()
#define atomic_inc(counter) atomicAdd(counter, 1)
#define atomic_max atomicMax
#define UNCHANGING(value) __ldg(&(value))  // No launch writes it, so one load can serve across stores.

// With dependent launch a kernel starts while the one before it ends. It may fetch weights at once, and must
// wait before it touches anything else.
#if DEPENDENT_LAUNCH
#define LET_NEXT_LAUNCH_START() asm volatile("griddepcontrol.launch_dependents;")
#define WAIT_FOR_EARLIER_LAUNCHES() asm volatile("griddepcontrol.wait;" ::: "memory")
#else
#define LET_NEXT_LAUNCH_START() (void)0
#define WAIT_FOR_EARLIER_LAUNCHES()
#endif

// Past 48 KB, shared memory is given at the launch. The plan states its size as SHARED_BYTES.
#define DECLARE_SHARED(name, bytes)                                                 \
    static_assert((bytes) <= SHARED_BYTES, "the plan gives too little shared memory"); \
    extern SHARED __attribute__((aligned(1024))) uchar name##_storage[];            \
    const shared_address name = __cvta_generic_to_shared(name##_storage)

// CUDA's vectors have no arithmetic, so these take their place. One scalar fills a whole vector.
template <typename Lane> struct alignas(2 * sizeof(Lane)) vector2 {
    Lane x, y;
    vector2() = default;
    vector2(Lane x, Lane y) : x(x), y(y) {}
    friend vector2 operator+(vector2 a, vector2 b) { return vector2(a.x + b.x, a.y + b.y); }
};

#define BY_LANE(sign)                                                     \
    friend vector4 operator sign(vector4 a, vector4 b) {                  \
        return vector4(a.x sign b.x, a.y sign b.y, a.z sign b.z, a.w sign b.w); \
    }
template <typename Lane> struct alignas(4 * sizeof(Lane)) vector4 {
    Lane x, y, z, w;
    vector4() = default;
    vector4(Lane all) : x(all), y(all), z(all), w(all) {}
    vector4(Lane x, Lane y, Lane z, Lane w) : x(x), y(y), z(z), w(w) {}
    BY_LANE(+) BY_LANE(-) BY_LANE(*)
    void operator+=(vector4 other) { *this = *this + other; }
};

#define VECTOR(type) type
#define schar4 vector4<schar>
#define uchar4 vector4<uchar>
#define ushort2 vector2<ushort>
#define ushort4 vector4<ushort>
#define int2 vector2<int>
#define int4 vector4<int>
#define uint2 vector2<uint>
#define uint4 vector4<uint>
#define float2 vector2<float>
#define float4 vector4<float>
#define double2 vector2<double>
#define double4 vector4<double>

template <typename Lane> vector2<Lane> vload2(size_t index, const Lane *lanes) {
    return vector2<Lane>(lanes[2 * index], lanes[2 * index + 1]);
}
template <typename Lane> vector4<Lane> vload4(size_t index, const Lane *lanes) {
    return lanes += 4 * index, vector4<Lane>(lanes[0], lanes[1], lanes[2], lanes[3]);
}

template <typename To, typename From> To same_bits(From from) {
    static_assert(sizeof(To) == sizeof(From), "as_ keeps the size");
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
#define as_char4 same_bits<schar4>
#define as_int same_bits<int>
#define as_uint same_bits<uint>
#define as_float same_bits<float>
#define as_float4 same_bits<float4>

template <typename To, typename From> vector4<To> converted4(vector4<From> v) {
    return vector4<To>(v.x, v.y, v.z, v.w);
}
#define convert_char4 converted4<schar>
#define convert_int4 converted4<int>
#define convert_double4 converted4<double>
inline double2 convert_double2(uint2 v) { return double2(v.x, v.y); }

inline float4 fabs(float4 v) { return float4(fabsf(v.x), fabsf(v.y), fabsf(v.z), fabsf(v.w)); }
inline float4 rint(float4 v) { return float4(rintf(v.x), rintf(v.y), rintf(v.z), rintf(v.w)); }
inline float4 fmax(float4 a, float4 b) {
    return float4(fmaxf(a.x, b.x), fmaxf(a.y, b.y), fmaxf(a.z, b.z), fmaxf(a.w, b.w));
}
inline int clamp(int value, int least, int most) { return min(max(value, least), most); }
inline uint rotate(uint word, uint bits) { return __funnelshift_l(word, word, bits); }
inline uint popcount(uint word) { return __popc(word); }
inline ulong upsample(uint high, uint low) { return (ulong)high << 32 | low; }

#define FLT_MIN 0x1p-126f
#define NAN as_float(0x7fc00000)
