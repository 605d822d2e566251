// Sorts a call's slots by expert, into bundles: the slots that share one pass over an expert's weights.
#pragma once

#include "nest.h"

#define UNUSED (-1)
// Fetching and unpacking an expert's weights takes as long as multiplying them by about so many columns.
#define PASS_COST 4

typedef struct {
  int64_t expert, first, count;  // `first` counts the sorted slots.
  int64_t cost_before;           // Of one row of each earlier bundle.
} Bundle;

typedef struct {
  int64_t count, cost;
  Bundle at[];
} Bundles;

INLINE int64_t cost_of(const Bundle *bundle) { return PASS_COST + bundle->count; }

INLINE void add_bundle(Bundles *bundles, int64_t expert, int64_t first, int64_t count) {
  Bundle *bundle = &bundles->at[bundles->count++];
  *bundle = (Bundle){expert, first, count, bundles->cost};
  bundles->cost += cost_of(bundle);
}

INLINE Slot slot_of(const wdsl_matmul *p, int64_t token, int64_t slot) {
  return (Slot){p->b_columns == p->n ? token : slot, slot};
}

// With bundles of up to `widest` slots. The unused ones count as one more expert.
INLINE int64_t most_bundles(const wdsl_matmul *p, int64_t widest) {
  const int64_t slots = p->n * p->used;
  return least(slots, p->experts + 1 + slots / widest);
}

// `counts` has room for each expert and one more.
APART void sort_slots(const wdsl_matmul *p, int64_t widest, int64_t *counts, Slot *slots, Bundles *bundles) {
  bundles->count = bundles->cost = 0;
  if (p->n == 1) {  // A token's experts all differ, so there is nothing to bring together.
    for (int64_t slot = 0; slot < p->used; slot++) {
      slots[slot] = slot_of(p, 0, slot);
      add_bundle(bundles, p->ids[slot], slot, 1);
    }
    return;
  }

  // Each expert's number of slots, and then the place of its next one.
  int64_t *of_expert = counts - UNUSED;
  for (int64_t expert = UNUSED; expert < p->experts; expert++) of_expert[expert] = 0;
  for (int64_t slot = 0; slot < p->n * p->used; slot++) of_expert[p->ids[slot]]++;
  for (int64_t expert = UNUSED, first = 0; expert < p->experts; expert++) {
    const int64_t end = first + of_expert[expert];
    of_expert[expert] = first;
    for (; first < end; first = least(first + widest, end))
      add_bundle(bundles, expert, first, least(widest, end - first));
  }
  for (int64_t token = 0, slot = 0; token < p->n; token++)
    for (int64_t i = 0; i < p->used; i++, slot++) slots[of_expert[p->ids[slot]]++] = slot_of(p, token, slot);
}

// The bundle within whose cost this one falls.
INLINE const Bundle *bundle_at(const Bundles *bundles, int64_t cost) {
  int64_t low = 0, high = bundles->count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    if (bundles->at[middle].cost_before <= cost) low = middle;
    else high = middle;
  }
  return &bundles->at[low];
}
