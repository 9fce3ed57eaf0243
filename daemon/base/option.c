#include "base/option.h"

#include <math.h>

#include "base/buffer.h"

static const char size_units[] = "KMGT";

void text_list_add(struct text_list *list, const char *item)
{
    if ((list->count & (list->count - 1)) == 0)
        list->items = memory_resize(list->items, 2 * list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

void text_list_free(struct text_list *list)
{
    free(list->items);
    *list = (struct text_list){0};
}

struct size_text size_text(size_t size)
{
    int unit = 0;
    for (; size && size % 1024 == 0 && size_units[unit]; unit++)
        size /= 1024;
    struct size_text shown;
    snprintf(shown.text, sizeof shown.text, "%zu%.1s", size, unit ? size_units + unit - 1 : "");
    return shown;
}

static bool find_choice(const char *choices, const char *value, size_t *index)
{
    struct bytes rest = bytes_of(choices);
    for (size_t i = 0; rest.size; i++) {
        if (bytes_are_caseless(bytes_cut(&rest, '|'), value)) {
            *index = i;
            return true;
        }
    }
    return false;
}

/* NAN unless all of `value` is a number in the row's range. */
static double parse_number(const struct option_row *row, const char *value)
{
    char *end;
    double number = strtod(value, &end);
    if (end == value)
        return NAN;
    const char *unit = row->type == OPTION_SIZE && *end ? strchr(size_units, *end & ~0x20) : NULL;
    size_t unused;
    if (unit && *unit && (!end[1] || find_choice("B|iB", end + 1, &unused)))
        number = floor(ldexp(number, 10 * (int)(unit - size_units + 1)));
    else if (*end || (row->type != OPTION_NUMBER && number != floor(number)))
        return NAN;
    return number >= row->least && number <= row->most ? number : NAN;
}

static bool set_number(const struct option_row *row, const char *value, struct error *error)
{
    double number = parse_number(row, value);
    if (isnan(number) && row->type == OPTION_SIZE)
        return fail(error, "%s is \"%s\"; expected %s to %s", row->name, value,
                    size_text((size_t)row->least).text, size_text((size_t)row->most).text);
    if (isnan(number))
        return fail(error, "%s is \"%s\"; expected a %snumber from %.10g to %.10g", row->name,
                    value, row->type == OPTION_COUNT ? "whole " : "", row->least, row->most);
    if (row->type == OPTION_NUMBER)
        *(double *)row->target = number;
    else
        *(size_t *)row->target = (size_t)number;
    return true;
}

bool option_set(const struct option_row *row, const char *value, struct error *error)
{
    size_t choice;
    switch (row->type) {
    case OPTION_SWITCH:
        if (!find_choice("no|yes|false|true|off|on|0|1", value, &choice))
            return fail(error, "%s is \"%s\"; expected yes or no", row->name, value);
        *(bool *)row->target = choice % 2;
        return true;
    case OPTION_TEXT:
        *(const char **)row->target = value;
        return *value || fail(error, "%s is empty; expected %s", row->name, row->placeholder);
    case OPTION_LIST:
        text_list_add(row->target, value);
        return *value || fail(error, "%s is empty; expected %s", row->name, row->placeholder);
    case OPTION_CHOICE:
        return find_choice(row->placeholder, value, row->target) ||
               fail(error, "%s is \"%s\"; expected %s", row->name, value, row->placeholder);
    default:
        return set_number(row, value, error);
    }
}

/* Flags have hyphens where keys have underscores, and either spelling is taken. */
static bool names_match(const char *name, struct bytes key)
{
    for (size_t i = 0; i < key.size; i++)
        if ((name[i] == '-' ? '_' : name[i]) != (key.at[i] == '-' ? '_' : key.at[i]))
            return false;
    return !name[key.size];
}

static const struct option_row *find_row(const struct option_row *table, struct bytes key)
{
    for (; table->name; table++) {
        const char *dot = strchr(table->name, '.');
        if (names_match(table->name, key) || (dot && names_match(dot + 1, key)))
            return table;
    }
    return NULL;
}

bool option_assign(const struct option_row *table, const char *assignment, struct error *error)
{
    struct bytes value = bytes_of(assignment), key = bytes_cut(&value, '=');
    const struct option_row *row = find_row(table, key);
    if (row)
        return option_set(row, (const char *)value.at, error);
    struct buffer known = {0};
    for (row = table; row->name; row++)
        buffer_print(&known, "%s%s", row == table ? "" : ", ", row->name);
    error_set(error, "there is no setting \"%.*s\"; expected one of %s", BYTES_SHOWN(key),
              buffer_text(&known));
    buffer_free(&known);
    return false;
}

/* A comma starts an assignment only before "word=", so paths and values may hold commas. */
static char *cut_assignment(char *text)
{
    for (char *comma = text; (comma = strchr(comma, ',')); comma++) {
        size_t word = strspn(comma + 1, "abcdefghijklmnopqrstuvwxyz_-");
        if (word && comma[1 + word] == '=') {
            *comma = 0;
            return comma + 1;
        }
    }
    return NULL;
}

bool option_assign_suffixes(const struct option_row *table, char *spec, struct error *error)
{
    for (char *assignment = cut_assignment(spec), *next; assignment; assignment = next) {
        next = cut_assignment(assignment);
        if (!option_assign(table, assignment, error))
            return false;
    }
    return true;
}

void option_print_table(FILE *out, const struct option_row *table, const char *prefix)
{
    const int column = 32;
    for (const struct option_row *row = table; row->name; row++) {
        int used = row->letter ? fprintf(out, "  -%c, ", row->letter) : fprintf(out, "      ");
        used +=
            fprintf(out, "%s%s %s", prefix, row->name, row->placeholder ? row->placeholder : "");
        if (used >= column)
            fprintf(out, "\n%*s%s\n", column, "", row->help);
        else
            fprintf(out, "%*s%s\n", column - used, "", row->help);
    }
}
