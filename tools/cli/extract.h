#pragma once

#include "run/engine/workspace.h"

/* Writes each document as a JSON line with its id and its text. */
extern const struct renderer extract_renderer;
