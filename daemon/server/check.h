/* --check: tries all that the settings name, short of opening a door or starting an engine. */
#pragma once

#include "server/config/settings.h"

void check_all(const struct settings *settings, struct mistakes *mistakes);

bool check_has_work(const struct settings *settings, size_t doors, struct error *error);
