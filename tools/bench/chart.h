/* Panels as SVG, one beneath the other. */
#pragma once

#include "tools/bench/panel.h"

/* Draws from the height `top` down, and returns where it ends. */
int chart_draw(const struct panel *panel, int top, struct buffer *out);

/* Makes a file of what was drawn. */
void chart_frame(struct bytes charts, int height, struct buffer *out);
