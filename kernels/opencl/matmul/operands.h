// What every kernel starts with: its share of the work, and readers for A and B.

#include "work.h"

#if A_BLOCKS
#include "blocks.h"
typedef uchar a_element;
#else
#define SIDE A
#define EXTENT M
#include "operand.h"
typedef STORED(A_TYPE) a_element;
#endif

#define SIDE B
#define EXTENT N
#include "operand.h"
typedef STORED(B_TYPE) b_element;

#ifndef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#endif
