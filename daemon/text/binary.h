#pragma once

#include "base/bytes.h"
#include "base/rejection.h"

/* False with a rejection that names the kind of file, if `start` begins a binary one. */
bool is_text(struct bytes start, struct rejection *rejection);
