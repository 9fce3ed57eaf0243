/* The most that a rig can do, with all its threads. */
#pragma once

#include "tools/bench/rig.h"

/* Bytes a second, over a table whose size is a power of two. */
double ceiling_streaming(struct rig *rig, size_t table_bytes);

/* Reads of four bytes a second, none of which waits for another. */
double ceiling_random_reads(struct rig *rig, size_t table_bytes);

/* Operations a second, in single precision. */
double ceiling_arithmetic(struct rig *rig);
