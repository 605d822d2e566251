// The function of a case's `activation`, on a vector of f32 or of f64. A NaN stays one.
#pragma once

#include "tile.h"

// TERMS of exp's series leave less than a rounding's error. Adding ROUNDER rounds to the nearest integer, and
// leaves it in the low bits. ln 2 is in two parts, of which the first has exact multiples.
#if PRODUCT == PRODUCT_F64
typedef double Real;
#define FRACTION_BITS 52
#define ROUNDER 0x1.8p52
#define TERMS 12
#else
typedef float Real;
#define FRACTION_BITS 23
#define ROUNDER 0x1.8p23f
#define TERMS 7
#endif
#define LN2_HIGH 0.693145751953125
#define LN2_LOW 1.4286068203094172e-6
// Past this, the logistic function is 0 or 1.
#define FARTHEST 80

INLINE Totals splat(Real value) { return (Totals){0} + value; }

INLINE Totals where(Ints mask, Totals if_set, Totals otherwise) {
  return (Totals)choose(mask, (Words)if_set, (Words)otherwise);
}

// 2**whole * exp(rest), for x within FARTHEST of 0.
INLINE Totals exponential(Totals x) {
  const Totals rounded = x * (Real)(1 / (LN2_HIGH + LN2_LOW)) + ROUNDER, whole = rounded - ROUNDER;
  const Totals rest = x - whole * (Real)LN2_HIGH - whole * (Real)LN2_LOW;
  Totals series = splat(1);
  Real factor = 1;
  UNROLLED for (int i = TERMS; i > 0; i--) factor *= i, series = series * rest + factor;
  return (Totals)((Lanes)(series * (1 / factor)) + ((Lanes)rounded << FRACTION_BITS));
}

INLINE Totals times_logistic(Totals x, Totals gate) {
  const Ints shut = (Ints)(gate < -FARTHEST), open = (Ints)(gate > FARTHEST);
  const Totals gated = x / (1 + exponential(-where(shut | open, splat(FARTHEST), gate)));
  return where(shut, splat(0), gated);
}

INLINE Totals activated(Totals x) {
#if defined(ACTIVATION_RELU)
  return where((Ints)(x < 0), splat(0), x);
#elif defined(ACTIVATION_GELU)
  // (1 + tanh(y)) / 2 is the logistic function of 2 * y.
  const double twice_root = 1.5957691216057308;  // 2 * sqrt(2 / pi)
  return times_logistic(x, x * ((Real)twice_root + (Real)(twice_root * 0.044715) * x * x));
#elif defined(ACTIVATION_SILU)
  return times_logistic(x, x);
#else
  return x;
#endif
}
