/* Compiles lines of `name<TAB>pattern<TAB>key=value...` into a detector's file. */
#pragma once

#include "core/base/container.h"

#define MOST_RULES 10000
#define MOST_NEAR_DISTANCE 1000

struct pattern_list {
    const char *name; /* for messages */
    struct bytes text;
    double threshold;
    bool once;
};

/* The patterns themselves are checked when the file is opened. */
bool pattern_list_compile(const struct pattern_list *list, struct container *container,
                          struct error *error);
