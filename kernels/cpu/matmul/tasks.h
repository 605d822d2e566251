// Picks the file that cuts a call into tasks, and so defines the functions that a kernel exports.
#pragma once

#if ROUTED
#include "routed.h"
#else
#include "grid.h"
#endif
