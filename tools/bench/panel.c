#include "tools/bench/panel.h"

#include <jansson.h>
#include <math.h>
#include <stdarg.h>

#include "core/base/file.h"
#include "tools/bench/chart.h"

void sheet_init(struct sheet *sheet)
{
    *sheet = (struct sheet){
        .flags = {
            {"json", OPTION_SWITCH, &sheet->as_json, NULL, "print a JSON line for each table"},
            {"svg", OPTION_TEXT, &sheet->svg_path, "FILE", "draw the charts there"}}};
}

void panel_add_column(struct panel *panel, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(panel->columns[panel->column_count++], sizeof *panel->columns, pattern, arguments);
    va_end(arguments);
}

struct panel_row *panel_add_row(struct panel *panel, const char *pattern, ...)
{
    struct panel_row row = {0};
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(row.name, sizeof row.name, pattern, arguments);
    va_end(arguments);
    for (size_t i = 0; i < PANEL_MAX_COLUMNS; i++)
        row.values[i] = NAN;
    buffer_add(&panel->rows, &row, sizeof row);
    return BUFFER_ITEMS(&panel->rows, struct panel_row) + panel_row_count(panel) - 1;
}

struct figure_text figure_text(double value)
{
    struct figure_text figure = {"-"};
    if (!isnan(value))
        snprintf(figure.text, sizeof figure.text, fabs(value) >= 100 ? "%.0f" : "%.3g", value);
    return figure;
}

static void print_table(const struct panel *panel)
{
    int name_width = 0, widths[PANEL_MAX_COLUMNS];
    for (size_t i = 0; i < panel_row_count(panel); i++)
        name_width = GREATER(name_width, (int)strlen(panel_row(panel, i)->name));
    printf("%s%s%s\n  %*s", panel->title, panel->unit ? ", " : "", panel->unit ? panel->unit : "",
           name_width, "");
    for (size_t column = 0; column < panel->column_count; column++) {
        widths[column] = GREATER(7, (int)strlen(panel->columns[column])) + 2;
        printf("%*s", widths[column], panel->columns[column]);
    }
    for (size_t i = 0; i < panel_row_count(panel); i++) {
        printf("\n  %-*s", name_width, panel_row(panel, i)->name);
        for (size_t column = 0; column < panel->column_count; column++)
            printf("%*s", widths[column], figure_text(panel_row(panel, i)->values[column]).text);
    }
    printf("\n%s%s\n", panel->note ? panel->note : "", panel->note ? "\n" : "");
}

static void print_json(const struct panel *panel)
{
    json_t *measured = json_object(), *quoted = json_object();
    for (size_t i = 0; i < panel_row_count(panel); i++) {
        const struct panel_row *row = panel_row(panel, i);
        json_t *values = json_object();
        for (size_t column = 0; column < panel->column_count; column++)
            if (isfinite(row->values[column]))
                json_object_set_new(values, panel->columns[column], json_real(row->values[column]));
        json_object_set_new(row->is_quoted ? quoted : measured, row->name, values);
    }
    json_t *line = json_pack("{s:s,s:s?,s:s?,s:o,s:o}", "table", panel->key, "title", panel->title,
                             "unit", panel->unit, "measured", measured, "published", quoted);
    json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(line);
}

void sheet_add(struct sheet *sheet, struct panel *panel)
{
    if (panel_row_count(panel)) {
        (sheet->as_json ? print_json : print_table)(panel);
        fflush(stdout);
        if (panel->chart)
            sheet->charts_height = chart_draw(panel, sheet->charts_height, &sheet->charts);
    }
    buffer_free(&panel->rows);
}

bool sheet_finish(struct sheet *sheet, bool complete, struct error *error)
{
    if (complete && sheet->svg_path) {
        struct buffer svg = {0};
        chart_frame(buffer_bytes(&sheet->charts), sheet->charts_height, &svg);
        complete = file_replace(sheet->svg_path, buffer_bytes(&svg), error);
        buffer_free(&svg);
    }
    buffer_free(&sheet->charts);
    return complete;
}
