// The plain types: how each is stored, widened and rounded. Nothing here needs cl_khr_fp16.

// These sources are built as CUDA too, after kernels/cuda/prelude.h, which defines these in its own way.
#if !CUDA
#define VECTOR(type) (type)  // VECTOR(int2)(x, y)
#define SHARED local         // For an array; a pointer to one says `local`.
#define NO_UNROLL _Pragma("nounroll")
#define UNCHANGING(value) value
#define LET_NEXT_LAUNCH_START() (void)0
#define WAIT_FOR_EARLIER_LAUNCHES()
#endif
#define INLINE static inline __attribute__((always_inline))
#define QUOTE(text) #text
#define STRING(text) QUOTE(text)
#define UNROLL _Pragma("unroll")
#if SOFTWARE  // A CPU's compiler takes many seconds over long unrolled loops, for no gain.
#define UNROLL_ON_GPU NO_UNROLL
#else
#define UNROLL_ON_GPU UNROLL
#endif
#define PASTE(left, right) left##right
#define JOIN(left, right) PASTE(left, right)
#define CEIL_DIV(value, step) (((value) + (step) - 1) / (step))

#define STORED_F64 double
#define STORED_F32 float
#define STORED_TF32 float
#define STORED_F16 ushort
#define STORED_BF16 ushort
#define STORED_F8_E4M3 uchar
#define STORED_F8_E5M2 uchar
#define STORED_I8 char
#define STORED_U8 uchar
#define STORED_I32 int
#define STORED(type) JOIN(STORED_, type)
#define STORED4(type) JOIN(STORED(type), 4)

#if MUL_F8_E4M3 || MUL_F8_E5M2
#define MUL_F8 1
#else
#define MUL_F8 0
#endif

#if ACC_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef STORED(ACC_TYPE) accumulator;
typedef STORED4(ACC_TYPE) accumulator4;

#if HAS_PTX
INLINE float widen_F16(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE ushort round_F16(float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else
INLINE float widen_F16(ushort bits) { return vload_half(0, (private const half *)&bits); }

INLINE ushort round_F16(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (private half *)&bits);
    return bits;
}
#endif

INLINE float widen_BF16(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort round_BF16(float value) {
#if HAS_PTX && COMPUTE_CAPABILITY >= 80
    ushort bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    const uint bits = as_uint(value);
    return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

INLINE float widen_F8_E5M2(uchar bits) { return widen_F16(bits << 8); }

// With its fields in an f16's places, an e4m3 is too small by the difference of the biases.
INLINE float widen_F8_E4M3(uchar bits) {
    return (bits & 0x7f) == 0x7f ? NAN : 256.0f * widen_F16((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

#define widen_F64
#define widen_F32
#define widen_I8
#define widen_U8
#define widen_I32
#define round_F64 (double)
#define round_F32 (float)
#define round_TF32 (float)
#define round_I8 (char)
#define round_I32 (int)
#define WIDEN(type, value) ((accumulator)JOIN(widen_, type)(value))
#define ROUND(type, value) (JOIN(round_, type)(value))
