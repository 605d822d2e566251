// Picks the path's file. Each sets VECTOR_BYTES and REGISTERS, includes vector.h, and defines:
//
//   widen_i8(pointer), widen_u8(pointer)   LANES bytes as Ints
//   from_halves(h), to_halves(f)           between f16 and f32, to the nearest even
//   look_up(table, codes)                  for each byte, which is under 16, that entry of 16 bytes
//   dot_pairs(sum, a, b)                   adds to each word the dot product of its two int16
//
// and whichever of these its instructions have, with the macro HAS_ and the name in capitals:
//
//   dot_small(sum, a, b)    adds to each int16 the dot product of two u8 and two i8, which must fit an int16
//   signed_pairs(x, y)      gives as each int16 the dot product of two i8 and two i8; y's must not be -128.
//                           It takes x's magnitudes, so calls that share an x are cheaper
//   dot_quads(sum, a, b)    adds to each word the dot product of its four bytes: b's are signed, and a's too
//                           unless QUADS_UNSIGNED_A
//   dot_octets(sum, a, b)   adds a 2x2 product of signed bytes, 8 deep, as Arm's smmla
//   dot_bf16(sum, a, b)     adds to each float the dot product of two bf16
//   look_up_shorts(table, count, vectors)
//                           replaces each uint16 of two vectors with that entry of the table, whose `count`
//                           is a constant power of 2 from 64 to MOST_SHORTS
#pragma once

#if defined(PATH_AVX2)
#include "isa/avx2.h"
#elif defined(PATH_AVX512)
#include "isa/avx512.h"
#elif defined(PATH_AVX512_VNNI)
#include "isa/avx512_vnni.h"
#elif defined(PATH_AVX512_BF16)
#include "isa/avx512_bf16.h"
#elif defined(PATH_NEON)
#include "isa/neon.h"
#elif defined(PATH_DOTPROD)
#include "isa/dotprod.h"
#elif defined(PATH_I8MM)
#include "isa/i8mm.h"
#else
#include "isa/generic.h"
#endif
