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

// With GATHERS_B, the pass that packs B puts its columns in the order of a routed product's tiles.
#if GATHERS_B
#define PACKED_COLUMNS N
#define SOURCE_OF_PACKED(column) source_of(with, min(column, N - 1))
#else
#define PACKED_COLUMNS B_COLUMNS
#define SOURCE_OF_PACKED(column) (column)
#endif
#define SIDE B
#define EXTENT B_COLUMNS
#define PACKED_EXTENT PACKED_COLUMNS
#define PACKED_SOURCE SOURCE_OF_PACKED
#include "operand.h"
typedef STORED(B_TYPE) b_element;

#ifndef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#endif
