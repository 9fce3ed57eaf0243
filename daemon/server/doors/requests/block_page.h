/* The HTTP response that a proxy's user gets in place of a document that was stopped. */
#pragma once

#include "core/policy/policy.h"

/* 503 if the action is to defer, and otherwise 403. */
void block_page_write(const struct decision *decision, struct bytes url, struct buffer *head,
                      struct buffer *page);
