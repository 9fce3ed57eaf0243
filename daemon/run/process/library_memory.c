#include "run/process/library_memory.h"

#include <event2/event.h>
#include <jansson.h>

#include "core/base/memory.h"

static void *resize(void *memory, size_t size)
{
    return memory_resize(memory, size, 1);
}

static void *allocate(size_t size)
{
    return resize(NULL, size);
}

void library_memory_adopt(void)
{
    json_set_alloc_funcs(allocate, free);
    event_set_mem_functions(allocate, resize, free);
}
