// The timed loop: calls of a micro-kernel over m by n tiles, rotating through the copies of lhs and rhs.
// Built apart from the kernel, so that no compiler can see that the calls repeat one another.
#include <stdint.h>

#include "export.h"

typedef void tile_function(void *out, const void *lhs, const void *rhs, int64_t k, int accumulate);

// A panel is the k tiles of lhs or rhs that one tile of the output needs.
typedef struct {
    int64_t m, n, k, accumulate, copies, lhs_panel_bytes, rhs_panel_bytes, out_tile_bytes;
} problem;

WDSL_EXPORT void mmt4d_calls(tile_function *tile, const problem *p, char *out, const char *lhs, const char *rhs,
                             int64_t copy, int64_t calls) {
    for (; calls > 0; calls--, copy = copy + 1 == p->copies ? 0 : copy + 1)
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t j = 0; j < p->n; j++)
                tile(out + (i * p->n + j) * p->out_tile_bytes, lhs + (copy * p->m + i) * p->lhs_panel_bytes,
                     rhs + (copy * p->n + j) * p->rhs_panel_bytes, p->k, (int)p->accumulate);
}
