/* One experiment's figures, which can be shown as a table, as JSON or as a chart. */
#pragma once

#include "core/base/option.h"

#define PANEL_MAX_COLUMNS 12

enum chart_kind {
    CHART_NONE,
    CHART_BARS,
    CHART_LINES, /* over evenly spaced columns, on a logarithmic scale */
};

struct panel_row {
    char name[64];
    double values[PANEL_MAX_COLUMNS]; /* NAN where there is none */
    bool is_quoted;                   /* from a paper, rather than measured here */
    bool is_limit;
};

struct panel {
    const char *key; /* in JSON */
    char title[128];
    const char *unit, *note;
    enum chart_kind chart;
    char columns[PANEL_MAX_COLUMNS][24];
    size_t column_count;
    struct buffer rows;
};

/* Takes the panels of one run, and prints each as it comes. */
struct sheet {
    bool as_json;
    const char *svg_path;
    struct option_row flags[3];
    struct buffer charts;
    int charts_height;
};

/* Sets the rows of `flags`. The sheet must not move afterwards. */
void sheet_init(struct sheet *sheet);

/* Frees the panel. One without rows is left out. */
void sheet_add(struct sheet *sheet, struct panel *panel);

/* Writes the charts if the run is `complete`, and returns whether all went well. */
bool sheet_finish(struct sheet *sheet, bool complete, struct error *error);

PRINTF_LIKE(2) void panel_add_column(struct panel *panel, const char *pattern, ...);

/* Valid until the next row is added. */
PRINTF_LIKE(2) struct panel_row *panel_add_row(struct panel *panel, const char *pattern, ...);

static inline size_t panel_row_count(const struct panel *panel)
{
    return BUFFER_COUNT(&panel->rows, struct panel_row);
}

static inline const struct panel_row *panel_row(const struct panel *panel, size_t index)
{
    return BUFFER_ITEMS(&panel->rows, const struct panel_row) + index;
}

struct figure_text {
    char text[24];
};

/* With about three digits; a dash for NAN. */
struct figure_text figure_text(double value);
