// Arm with smmla.
#pragma once

#include "dotprod.h"

// Lane 2 * i + j gains the dot product of a's half i and b's half j.
#define HAS_DOT_OCTETS
INLINE Words dot_octets(Words sum, Words a, Words b) {
  return (Words)vmmlaq_s32((int32x4_t)sum, (int8x16_t)a, (int8x16_t)b);
}
