/* --tag: one message comes in and goes out again with its tags, as procmail and Sieve expect. */
#pragma once

#include "core/policy/policy.h"
#include "tools/cli/pipeline.h"

/* `path` is - for standard input. It uses the pipeline's models and options, and no threads.
 * Returns the exit status. */
int filter_mail(struct pipeline *pipeline, const struct policy *policy, const char *path);
