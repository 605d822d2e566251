// Arm with sdot.
#pragma once

#define HAS_DOT_QUADS
#include "neon.h"

INLINE Words dot_quads(Words sum, Words a, Words b) {
  return (Words)vdotq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
}
