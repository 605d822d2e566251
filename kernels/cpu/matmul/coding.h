// Chooses the product for a block format, from the macros that describe its coding:
//
//   value = d * scale * level - dmin * min
//
//   CODE_BITS, BLOCK_VALUES, SUB_VALUES     a code's bits; the values that share d, and that share a scale
//   LEVEL_LOW, LEVEL_HIGH                   the range of level: LEVEL_LOW + code, unless LEVELS lists them
//   HAS_SCALES, HAS_MIN                     0 or 1
//   SCALED_LOW, SCALED_HIGH                 with integer scales, the range of scale * level
//   ZERO_POINTS                             1 where dmin is d times the number that is stored in its place
//   D_TYPE                                  the type of d and dmin
//   SHARED_SCALE_BYTE                       1 where a scale and a min take a nibble each
//   E4M3_SCALES                             1 where a scale is an 8-bit float, read as 2**8 times too small
//   CODEBOOK and more                       where the codes come from a grid; codebook.h lists them
//   LEVEL_SHIFT                             with a grid, every level is 2**LEVEL_SHIFT times too large
#pragma once

#include "elements.h"

#ifndef LEVEL_SHIFT
#define LEVEL_SHIFT 0
#endif

#define GROUP_VALUES 32
#define ACTIVATION_VALUES 256
#define LARGEST_LEVEL (LEVEL_HIGH > -LEVEL_LOW ? LEVEL_HIGH : -LEVEL_LOW)

// Where scale * level fits a byte, an unpacked panel holds that product, and no sum needs a sub-block's scale.
// Streamed weights would have to be multiplied anew for every tile.
#if defined(QUADS_UNSIGNED_A) && defined(SCALED_LOW) && BLOCK_VALUES == ACTIVATION_VALUES && !STREAM && !ROUTED
#define SCALED_LEVELS (SCALED_HIGH - SCALED_LOW < 256)
#else
#define SCALED_LEVELS 0
#endif

// A run is the values that are summed as integers before they are scaled. dot_small's running sums may wrap,
// but each of a word's two must end within an int16: half a run of levels times 127.
#if defined(HAS_DOT_QUADS)
#define PRODUCT PRODUCT_QUADS
#define RUN_VALUES (SCALED_LEVELS ? GROUP_VALUES : SUB_VALUES)
#elif defined(HAS_DOT_SMALL) && LARGEST_LEVEL <= 64
#define PRODUCT PRODUCT_SMALL
#define RUN_VALUES (LARGEST_LEVEL <= 16 ? SUB_VALUES : LARGEST_LEVEL <= 32 ? 16 : 8)
#elif defined(HAS_SIGNED_PAIRS) && STREAM && !HAS_MIN  // Few columns do not repay widening the levels.
#define PRODUCT PRODUCT_SIGNED
#define RUN_VALUES SUB_VALUES
#else
#define PRODUCT PRODUCT_PAIRS
#define RUN_VALUES SUB_VALUES
#endif
#include "tasks.h"

// Where the product takes unsigned bytes they hold level + LEVEL_BIAS, and a run's sum starts from
// -LEVEL_BIAS times the sum of its activations.
#if SCALED_LEVELS
#define LEVEL_BIAS (-SCALED_LOW)
#elif PRODUCT == PRODUCT_SMALL || defined(QUADS_UNSIGNED_A)
#define LEVEL_BIAS (-LEVEL_LOW)
#else
#define LEVEL_BIAS 0
#endif

// Sums of 16 bits must be widened by a multiply, which may as well be by the sub-block's scale. A block then
// stays in integers to its end, mins and all, and d and dmin come in once.
#define SHORT_SUMS (PRODUCT == PRODUCT_SMALL || PRODUCT == PRODUCT_SIGNED)
#define INTEGER_SCALES \
  (SCALED_LEVELS || (SHORT_SUMS && HAS_SCALES && !E4M3_SCALES && BLOCK_VALUES == ACTIVATION_VALUES))
// Otherwise each sub-block's dmin * min is a float: its offset.
#define HAS_OFFSETS (HAS_MIN && !INTEGER_SCALES)

#define GROUP_WORDS (GROUP_VALUES / WORD_VALUES)
#define GROUP_RUNS (GROUP_VALUES / RUN_VALUES)
#define GROUP_SUBS (GROUP_VALUES / SUB_VALUES)
#define RUN_WORDS (RUN_VALUES / WORD_VALUES)
#define BLOCK_GROUPS (BLOCK_VALUES / GROUP_VALUES)
#define BLOCK_SUBS (BLOCK_VALUES / SUB_VALUES)
#define ACTIVATION_GROUPS (ACTIVATION_VALUES / GROUP_VALUES)
_Static_assert(ACTIVATION_VALUES % BLOCK_VALUES == 0, "a block of activations spans whole blocks of weights");
