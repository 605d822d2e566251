// The function that is applied to C last.
layout(constant_id = 26) const uint ACTIVATION = 0;

// In the order of ACTIVATION_CODES on the host.
const uint NONE = 0, RELU = 1, GELU = 2, SILU = 3;

#ifdef REAL_F64
// GLSL has exp only for floats. This takes out a power of two, and sums the series of the rest.
double exponential(double x) {
    double twos = round(x * 1.4426950408889634lf), rest = x - twos * 0.6931471805599453lf, sum = 1;
    UNROLLED(i, 13) sum = 1 + sum * rest * (1 / double(13 - i));
    return sum * double(uintBitsToFloat(uint(127 + int(twos)) << 23));
}
#else
#define exponential exp
#endif

#ifdef REAL_I32
Sum activated(Sum x) { return x; }
#else
#ifdef REAL_F64
const Sum GELU_LINEAR = 1.5957691216057308lf, GELU_CUBIC = 0.07135481627260025lf;
#else
const Sum GELU_LINEAR = 1.5957691, GELU_CUBIC = 0.071354816;
#endif

// gelu's (1 + tanh(g / 2)) / 2 is 1 / (1 + exp(-g)), which drivers compute more exactly.
Sum activated(Sum x) {
    if (ACTIVATION == NONE) return x;
    if (ACTIVATION == RELU) return x < 0 ? Sum(0) : x;
    Sum gate = ACTIVATION == SILU ? x : x * (GELU_LINEAR + GELU_CUBIC * x * x);
    return gate < -80 ? Sum(0) : x / (1 + exponential(-min(gate, Sum(80))));
}
#endif
