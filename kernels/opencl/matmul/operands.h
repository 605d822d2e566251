// What every kernel starts with: its share of the work, and readers for A and B.

#include "work.h"

#if A_BLOCKS
#include "blocks.h"
typedef uchar a_element;
#else
#define SIDE A
#define EXTENT M
#define PACKED_EXTENT M
#define PACKED_SOURCE(line) (line)
#include "operand.h"
typedef STORED(A_TYPE) a_element;
#endif

// With GATHERS_B, pack_B copies B's columns into the order of a routed product's tiles.
#define SIDE B
#define EXTENT B_COLUMNS
#if GATHERS_B
#define PACKED_EXTENT N
#define PACKED_SOURCE(line) source_of(with, min(line, N - 1))
#else
#define PACKED_EXTENT B_COLUMNS
#define PACKED_SOURCE(line) (line)
#endif
#include "operand.h"
typedef STORED(B_TYPE) b_element;

#ifndef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#endif
