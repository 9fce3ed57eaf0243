/* http:// and https://: batches of JSON lines, POSTed with libcurl. */
#pragma once

#include "server/sinks/carrier.h"

extern const struct carrier webhook_carrier;
