/* The models that the settings name. */
#pragma once

#include "core/model/model_set.h"
#include "server/config/settings.h"

/* NULL, with a mistake for each model that is at fault. The limits are model_set_load_within's. */
struct model_set *settings_load_models(const struct settings *settings, size_t spare_bytes,
                                       size_t threads, struct mistakes *mistakes);
