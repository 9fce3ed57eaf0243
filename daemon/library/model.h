#pragma once

#include "core/model/model_set.h"
#include "library/call.h"

struct gramsift_model {
    atomic_size_t references; /* the caller's, and one for each context */
    struct ledger ledger;     /* which has all of the rest */
    struct model_set *set;
    char *description;
};
