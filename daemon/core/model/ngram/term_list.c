#include "core/model/ngram/term_list.h"

#include <math.h>

#include "core/base/key_map.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/model/ngram/build.h"
#include "core/text/baudot_text.h"
#include "core/text/normalise.h"

#define MAX_WARNINGS 10

/* What only the whole file can tell. */
struct dialect {
    uint8_t separator;
    bool has_tabs, has_weights, decimal_comma;
};

struct compiler {
    struct term_list *list;
    struct dialect dialect;
    size_t line, lines_read, repeats;
    struct normaliser normaliser;
    struct key_map seen;
    struct term_set terms;
    struct buffer weights; /* double */
};

/* Takes the next line that is neither blank nor a comment. */
static bool next_line(struct bytes *rest, struct bytes *line, size_t *number)
{
    while (rest->size) {
        *line = bytes_chomp(bytes_cut(rest, '\n'));
        struct bytes content = bytes_trim(*line);
        ++*number;
        if (content.size && content.at[0] != '#')
            return true;
    }
    return false;
}

static struct bytes unquote(struct bytes field)
{
    field = bytes_trim(field);
    bool quoted = field.size >= 2 && field.at[0] == '"' && field.at[field.size - 1] == '"';
    return quoted ? (struct bytes){field.at + 1, field.size - 2} : field;
}

/* NAN unless it is a finite number, with a point or a comma for decimals. */
static double parse_weight(struct bytes field)
{
    char text[64] = {0}, *end;
    field = unquote(field);
    bool minus_sign = bytes_start_with(field, "\xe2\x88\x92");
    field = bytes_after(field, minus_sign ? 3 : 0);
    if (field.size == 0 || field.size >= sizeof text)
        return NAN;
    for (size_t i = 0; i < field.size; i++)
        text[i] = (char)(field.at[i] == ',' ? '.' : field.at[i]);
    double weight = strtod(text, &end);
    if (end != text + field.size || !isfinite(weight))
        return NAN;
    return minus_sign ? -weight : weight;
}

/* 1,500 is 1.5 to some and 1500 to others. */
static bool may_be_thousands(struct bytes field, uint8_t mark)
{
    field = unquote(field);
    field = bytes_after(field, bytes_start_with(field, "-") || bytes_start_with(field, "+"));
    size_t comma = bytes_find(field, 0, mark);
    return comma >= 1 && comma <= 3 && field.size == comma + 4 && field.at[0] != '0';
}

static bool is_heading(struct bytes weight)
{
    weight = unquote(weight);
    return bytes_are_caseless(weight, "weight") || bytes_are_caseless(weight, "score");
}

/* Splits a line into its term, which it returns, and its weight. */
static struct bytes split(struct bytes line, uint8_t separator, struct bytes *weight)
{
    size_t from = separator != '\t' && bytes_start_with(line, "\"") ? bytes_find(line, 1, '"') : 0;
    size_t at = bytes_find(line, from, separator);
    *weight = bytes_after(line, at + 1);
    if (separator == '\t')
        *weight = bytes_trim(*weight);
    /* 1,5 is kept whole, to be refused: it may be one number or two columns. */
    bool whole = separator == ',' && !isnan(parse_weight(*weight));
    from = bytes_start_with(*weight, "\"") ? bytes_find(*weight, 1, '"') : 0;
    *weight =
        bytes_trim(whole ? *weight : bytes_first(*weight, bytes_find(*weight, from, separator)));
    if (bytes_start_with(*weight, "# "))
        weight->size = 0;
    return bytes_first(line, at);
}

struct census {
    size_t lines, separated, weighted;
};

static struct census count_lines(struct bytes text, uint8_t separator)
{
    struct census census = {0};
    size_t number = 0;
    for (struct bytes line, weight; next_line(&text, &line, &number); census.lines++) {
        split(line, separator, &weight);
        census.separated += bytes_has(line, separator);
        census.weighted += isnan(parse_weight(weight)) ? 0 : 1;
    }
    return census;
}

static bool separates_weights(struct bytes text, uint8_t separator)
{
    struct census census = count_lines(text, separator);
    return census.separated > census.lines / 2 && 2 * census.weighted >= census.separated;
}

static struct dialect find_dialect(struct bytes text)
{
    struct dialect dialect = {'\t', .has_tabs = count_lines(text, '\t').separated > 0};
    if (!dialect.has_tabs)
        dialect.separator = separates_weights(text, ';')   ? ';'
                            : separates_weights(text, ',') ? ','
                                                           : '\t';
    dialect.has_weights = count_lines(text, dialect.separator).weighted > 0;
    size_t number = 0;
    for (struct bytes line, weight; next_line(&text, &line, &number);) {
        split(line, dialect.separator, &weight);
        dialect.decimal_comma |= bytes_has(weight, ',') && !may_be_thousands(weight, ',');
    }
    return dialect;
}

/* In a list that was read as terms alone. */
static void warn_of_unread_weights(const struct term_list *list)
{
    struct bytes text = list->text, line, weight;
    bool all_end_in_numbers = true;
    for (size_t number = 0; next_line(&text, &line, &number);) {
        split(line, bytes_has(line, ';') ? ';' : ',', &weight);
        if (!isnan(parse_weight(weight)) && (weight.size != 3 || bytes_has(weight, '.'))) {
            log_warning(
                "%s:%zu: all of \"%.*s\" is a term; if it has a weight, put a tab before that",
                list->name, number, BYTES_SHOWN(line));
            return;
        }
        line = bytes_trim(line);
        const uint8_t *space = memrchr(line.at, ' ', line.size);
        all_end_in_numbers &= space && !isnan(parse_weight(bytes_between(space, bytes_end(line))));
    }
    if (all_end_in_numbers)
        log_warning("%s: every term ends in a number; if those are weights, put a tab before them",
                    list->name);
}

struct listed_term {
    struct bytes spelling;
    uint64_t key;
    uint32_t tokens;
};

/* These two return why the term could never match, or NULL. */
static const char *read_unicode(struct normaliser *normaliser, struct bytes text,
                                struct listed_term *term)
{
    term->spelling = bytes_trim(spell_tokens(normaliser, text, SYNTAX_PLAIN));
    term->key = term_key(term->spelling, true, &term->tokens);
    if (!utf8_is_valid(text))
        return "it is not UTF-8";
    if (term->tokens == 0)
        return "it has no letter, digit or emoji";
    if (term->tokens > TERM_MAX_TOKENS)
        return "it has more than 16 tokens";
    for (struct bytes rest = term->spelling; rest.size;)
        if (bytes_cut(&rest, ' ').size >= TOKEN_MAX_BYTES)
            return "it has a token of more than 255 bytes";
    return NULL;
}

static const char *read_baudot(struct normaliser *normaliser, struct bytes text,
                               struct listed_term *term)
{
    uint64_t whole = baudot_term_of(text, SIZE_MAX);
    normaliser->spelling.size = 0;
    baudot_spell(text, SYNTAX_PLAIN, &normaliser->spelling);
    *term =
        (struct listed_term){bytes_trim(buffer_bytes(&normaliser->spelling)), baudot_key(whole), 1};
    if (whole != baudot_term_of(text, BAUDOT_MAX_WORDS))
        return "its first 12 characters are in more than 3 words";
    return whole ? NULL : "it has no ASCII letter or digit";
}

static void add_term(struct compiler *compiler, struct bytes term, double weight)
{
    struct term_list *list = compiler->list;
    struct listed_term read;
    const char *problem =
        (list->is_baudot ? read_baudot : read_unicode)(&compiler->normaliser, term, &read);
    if (problem) {
        if (list->skipped++ < MAX_WARNINGS)
            log_warning("%s:%zu: left out \"%.*s\": %s", list->name, compiler->line,
                        BYTES_SHOWN(term), problem);
        return;
    }
    uint32_t index = key_map_add(&compiler->seen, read.key);
    if (index == compiler->terms.count) {
        term_set_add(&compiler->terms, read.key, read.tokens, read.spelling);
        buffer_add(&compiler->weights, &weight, sizeof weight);
        return;
    }
    ((double *)compiler->weights.data)[index] += weight;
    if (compiler->repeats++ < MAX_WARNINGS)
        log_warning("%s:%zu: \"%.*s\" repeats an earlier term; their weights are added", list->name,
                    compiler->line, BYTES_SHOWN(term));
}

static bool read_line(struct compiler *compiler, struct bytes line, struct error *error)
{
    struct bytes field, term = split(line, compiler->dialect.separator, &field);
    double weight = field.size ? parse_weight(field) : 1;
    bool is_first = compiler->lines_read++ == 0;
    if (compiler->terms.count == 0 && is_heading(field))
        return true;
    if (is_first && isnan(weight) && compiler->dialect.has_weights) {
        log_warning("%s:%zu: \"%.*s\" is no weight, so the line was taken for a heading",
                    compiler->list->name, compiler->line, BYTES_SHOWN(field));
        return true;
    }
    if (compiler->dialect.separator == ',' && bytes_has(field, ',') && field.at[0] != '"')
        return fail(error,
                    "\"%.*s\" could be one weight or two columns; separate columns with tabs",
                    BYTES_SHOWN(field));
    if (isnan(weight))
        return fail(error, "the weight is \"%.*s\"; expected a number, as in term<TAB>2.5",
                    BYTES_SHOWN(field));
    uint8_t other_mark = compiler->dialect.decimal_comma ? '.' : ',';
    if (may_be_thousands(field, other_mark))
        return fail(error,
                    "the '%c' in the weight \"%.*s\" could mark decimals or thousands; write "
                    "decimals with a "
                    "point throughout, and thousands without a mark",
                    other_mark, BYTES_SHOWN(field));
    if (field.size || bytes_trim(term).size)
        add_term(compiler, term, weight);
    return true;
}

/* The fewest decimals that hold every weight, or else the most that the largest leaves room for. */
static int choose_decimals(const double *weights, size_t count, double largest)
{
    int decimals = 0;
    double scale = 1;
    for (size_t i = 0; i < count; i++) {
        while (fabs(weights[i] * scale - round(weights[i] * scale)) >
                   fabs(weights[i]) * scale * 1e-14 &&
               decimals < MAX_DECIMALS && largest * scale * 10 <= (double)MAX_EXACT_WEIGHT) {
            decimals++;
            scale *= 10;
        }
    }
    return decimals;
}

static bool build(struct compiler *compiler, struct container *container, struct error *error)
{
    const struct term_set *terms = &compiler->terms;
    const double *weights = (const double *)compiler->weights.data;
    if (terms->count == 0)
        return fail(error, "there are no terms; expected lines of term<TAB>weight");
    size_t heaviest = 0, vanished = 0;
    for (size_t i = 0; i < terms->count; i++)
        heaviest = fabs(weights[i]) > fabs(weights[heaviest]) ? i : heaviest;
    if (fabs(weights[heaviest]) > (double)MAX_EXACT_WEIGHT)
        return fail(error, "the weight of \"%.*s\" is %g; expected at most %.2g either way",
                    BYTES_SHOWN(term_set_spelling(terms, heaviest)), weights[heaviest],
                    (double)MAX_EXACT_WEIGHT);

    int decimals = choose_decimals(weights, terms->count, fabs(weights[heaviest]));
    double scale = pow(10, decimals);
    int64_t *units = memory_new(terms->count, sizeof *units);
    for (size_t i = 0; i < terms->count; i++) {
        units[i] = llround(weights[i] * scale);
        vanished += units[i] == 0 && weights[i] != 0;
    }
    if (vanished)
        log_warning("%s: weights are kept to %d decimals, which makes %zu of them 0",
                    compiler->list->name, decimals, vanished);
    json_t *facts =
        memory_check(json_pack("{s:[s,s],s:f,s:i}", "labels", "nomatch", "match", "threshold",
                               compiler->list->threshold, "decimals", decimals));
    struct blueprint blueprint = {
        KIND_TERM_LIST, facts, compiler->list->once,
        terms,          units, compiler->list->is_baudot ? BAUDOT_MAX_WORDS : 0};
    bool built = model_build(&blueprint, container, error);
    json_decref(facts);
    free(units);
    return built;
}

bool term_list_compile(struct term_list *list, struct container *container, struct error *error)
{
    struct compiler compiler = {.list = list, .dialect = find_dialect(list->text)};
    struct bytes rest = list->text, line;
    bool good = true;
    while (good && next_line(&rest, &line, &compiler.line))
        good = read_line(&compiler, line, error) ||
               fail_within(error, "%s:%zu", list->name, compiler.line);
    key_map_free(&compiler.seen);
    good = good && (build(&compiler, container, error) || fail_within(error, "%s", list->name));
    if (good && !compiler.dialect.has_tabs && compiler.dialect.separator == '\t')
        warn_of_unread_weights(list);
    if (list->skipped > MAX_WARNINGS || compiler.repeats > MAX_WARNINGS)
        log_warning("%s: in all, %zu terms were left out and %zu repeated", list->name,
                    list->skipped, compiler.repeats);
    normaliser_reset(&compiler.normaliser, 0);
    term_set_free(&compiler.terms);
    buffer_free(&compiler.weights);
    return good;
}
