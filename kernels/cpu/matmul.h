// What a matmul kernel is given and what it must export. README.md describes the contract.
#pragma once

#include <stdint.h>

#include "export.h"

// The values of the macros A_TYPE, B_TYPE and C_TYPE.
#define TYPE_F64 1
#define TYPE_F32 2
#define TYPE_F16 3
#define TYPE_BF16 4
#define TYPE_F8_E4M3 5
#define TYPE_F8_E5M2 6
#define TYPE_I8 7
#define TYPE_U8 8
#define TYPE_I32 9
#define TYPE_BLOCKS 10

// Element (row, column) of product `batch` is data[batch * batch_stride + row * row_stride +
// column * column_stride]. For a block format the elements are the bytes of its rows.
typedef struct {
  void *data;
  int64_t batch_stride, row_stride, column_stride;
} wdsl_matrix;

// C[m, n] = alpha * A[m, k] * B[k, n] + beta * C, `batch` times over. Where beta is 0, C must not be read.
typedef struct {
  int64_t m, n, k, batch;
  wdsl_matrix a, b, c;
  double alpha, beta;
  int64_t block_m, block_n, block_k;  // The parameters of these names; 0 where the kernel has none.
  int64_t threads;
  void *scratch;  // Aligned to 64 bytes, and shared by the threads.

  // Only a kernel whose row lists these fields under `supports` needs to read what follows.
  int64_t a_batch;  // Product i uses A number i / (batch / a_batch).
  int64_t experts, used;
  int64_t b_columns;     // n, or n * used where each slot has a column of B to itself.
  const float *bias;     // [m], or [experts][m]; null without one.
  const int32_t *ids;    // [n][used]: the A of each column of C, or -1 for zeros; null without experts.
  const void *scales;    // Of SCALES_TYPE, where A's format keeps them apart: one A's after another.
  const uint8_t *zeros;  // Shaped like the scales, where the format has zero points.
} wdsl_matmul;

// How many tasks a phase has. Phases count from 0, and the first with no tasks ends the call.
WDSL_EXPORT int64_t wdsl_tasks(const wdsl_matmul *problem, int64_t phase);

// Runs one task. Those of a phase run in any order, several at once, after all those of the phase before.
WDSL_EXPORT void wdsl_task(const wdsl_matmul *problem, int64_t phase, int64_t task, int64_t thread);

// Optional: how much scratch memory a call needs.
WDSL_EXPORT int64_t wdsl_scratch_bytes(const wdsl_matmul *problem);

// Optional: asks for a block format in strips of so many rows, as matmul/weights.h reads them.
WDSL_EXPORT int64_t wdsl_strip_rows(void);
