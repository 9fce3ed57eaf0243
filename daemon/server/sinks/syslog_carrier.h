/* syslog://: a message for each event, over UDP (RFC 5426), TCP (RFC 6587) or TLS (RFC 5425). */
#pragma once

#include "server/sinks/carrier.h"

extern const struct carrier syslog_carrier;
