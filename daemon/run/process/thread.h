#pragma once

#include <pthread.h>
#include <stddef.h>

/* Exits if the system refuses. `name` shows in top and gdb. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

/* Calls task(context, i) for every i below `count`, on up to `threads` threads. */
void thread_for_each(size_t count, size_t threads, void (*task)(void *, size_t), void *context);
