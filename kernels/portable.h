/* What lets one header be both C11 and OpenCL C 1.2. */
#pragma once

#ifdef __OPENCL_C_VERSION__

/* Macros, because some drivers declare these names themselves. */
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define int16_t short
#define int64_t long
#define GLOBAL __global
#define SQUARE_ROOT sqrt
#define CONSTANT64(digits) digits##UL

#else

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#define GLOBAL
#define SQUARE_ROOT __builtin_sqrtf
#define CONSTANT64(digits) digits##ULL

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "model tables are used as they are stored, which needs a little-endian machine"
#endif

#endif

/* Kernels read whole vectors, so this many bytes after any text or table must be readable.
 * Their values never matter. */
#define KERNEL_PADDING 128
