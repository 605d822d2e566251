// Plain types by a few columns: A is never packed, and direct.h does all the work.
#define NO_BIASES  // Integers are widened on every path, so none needs a correction.
#include "direct.h"

INLINE int64_t a_panel_bytes(int64_t depth) { return 0; }
INLINE Runs a_source(const wdsl_matmul *p, Place rows) { return (Runs){0}; }
INLINE void pack_a(const wdsl_matmul *p, Place rows, void *panel) {}
INLINE void multiply(const wdsl_matmul *p, const Place *rows, const void *a_panel, const Columns *columns,
                     Tile *tile) {}

INLINE int64_t b_panel_bytes(int64_t depth) {
  return ceil_div(depth, VECTOR_VALUES) * PANEL_N * VECTOR_BYTES;
}

APART void pack_b(const wdsl_matmul *p, Place columns, void *panel) { pack_vectors(p, columns, panel); }
