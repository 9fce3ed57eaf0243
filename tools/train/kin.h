#pragma once

#include "tools/train/rows.h"

/* All the rows, in an order that puts copies, replies and pieces by the same hand next to each
 * other.
 *
 * If one of such a family is trained on and another held out, the model only has to recognise it.
 * That overstates the accuracy, and makes probabilities too sure of themselves on text that is
 * really new. */
struct subset order_by_kin(const struct rows *rows);
