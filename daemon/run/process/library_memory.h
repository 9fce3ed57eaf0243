/* Libraries take a refused allocation for something else, or say nothing: a model looks corrupt, a
 * field goes missing, a socket is never watched. So those that allow it allocate as we do. */
#pragma once

/* Call this first. */
void library_memory_adopt(void);
