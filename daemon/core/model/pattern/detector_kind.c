/* A detector's score is the sum of its findings' weights. */
#include "core/base/json_write.h"
#include "core/base/ledger.h"
#include "core/model/findings.h"
#include "core/model/pattern/detector.h"
#include "core/model/pattern/pattern_list.h"

#define SENSITIVE_NAME "sensitive"

extern const unsigned char sensitive_rules[]; /* conf/sensitive.tsv */

struct finding {
    const struct rule *rule;
    struct extent extent;
};

/* Hyperscan reports each end that a match can have, so a finding stays open while it may grow. */
struct open_finding {
    struct finding finding;
    bool is_open, was_counted;
};

struct state {
    const struct detector *detector;
    hs_scratch_t *scratch;
    struct secrets *secrets;
    struct bytes text;
    double score;
    size_t count;
    struct finding first[MOST_FINDINGS]; /* by where they start */
    struct buffer opened;                /* the numbers of the names that have one open */
    struct open_finding of_name[];
};

static bool make_sensitive(struct container *container, struct budget *budget, struct error *error)
{
    const struct pattern_list list = {SENSITIVE_NAME, bytes_of((const char *)sensitive_rules)};
    (void)budget;
    return pattern_list_compile(&list, container, error);
}

static void describe(const struct model *model, json_t *description)
{
    const struct detector *detector = model->data;
    json_t *names = memory_check(json_array());
    for (size_t i = 0; i < detector->count; i++)
        if (detector->rules[i].first_of_name == i)
            json_array_append_new(names, json_string(detector->rules[i].name));
    json_object_set_new(description, "rules", names);
}

static bool configure(struct classifier *classifier, struct error *error)
{
    const struct detector *detector = classifier->model->data;
    return classifier_use_scores(classifier, detector->threshold, error);
}

static size_t own_bytes(const struct detector *detector)
{
    return sizeof(struct state) + detector->count * sizeof(struct open_finding);
}

static size_t state_bytes(const struct model *model)
{
    const struct detector *detector = model->data;
    size_t scratch_bytes = 0;
    hs_scratch_size(detector->scratch, &scratch_bytes);
    return own_bytes(detector) + scratch_bytes;
}

static void *state_new(const struct model *model, const struct cpu_kernel *kernel,
                       struct accelerator *accelerator)
{
    struct state *state = memory_new(1, own_bytes(model->data));
    (void)kernel;
    (void)accelerator;
    state->detector = model->data;
    hs_clone_scratch(state->detector->scratch, &state->scratch);
    ledger_note(memory_check(state->scratch), detector_free_scratch);
    return state;
}

static void state_free(void *self)
{
    struct state *state = self;
    detector_free_scratch(state->scratch);
    buffer_free(&state->opened);
    free(state);
}

static void count_finding(struct state *state, struct open_finding *open)
{
    const struct finding finding = open->finding;
    state->score += state->detector->counts_once && open->was_counted ? 0 : finding.rule->weight;
    open->was_counted = true;
    if (finding.rule->is_masked)
        secrets_add(state->secrets, finding.extent);
    size_t place = LESSER(state->count, MOST_FINDINGS);
    for (; place && state->first[place - 1].extent.start > finding.extent.start; place--)
        if (place < MOST_FINDINGS)
            state->first[place] = state->first[place - 1];
    if (place < MOST_FINDINGS)
        state->first[place] = finding;
    state->count++;
}

static bool has_near_word(const struct rule *rule, struct bytes text, struct extent match)
{
    bool has = json_array_size(rule->near) == 0;
    for (size_t i = 0; !has && i < json_array_size(rule->near); i++)
        has = is_near(bytes_of(json_string_value(json_array_get(rule->near, i))),
                      (size_t)rule->within, text, match);
    return has;
}

struct hit {
    struct state *state;
    struct finding finding;
};

static void take_hit(void *context)
{
    const struct hit *hit = context;
    struct state *state = hit->state;
    const struct rule *rule = hit->finding.rule;
    struct open_finding *open = &state->of_name[rule->first_of_name];
    struct extent *last = &open->finding.extent, match = hit->finding.extent;
    const bool overlaps = open->is_open && match.start < last->end;
    /* Two cards in a row overlap with numbers that may pass by chance. */
    if ((overlaps && rule->check && match.start > last->start) ||
        !check_passes(rule->check, rule->least_entropy, state->text, match))
        return;
    if (overlaps) {
        *last = (struct extent){LESSER(last->start, match.start), GREATER(last->end, match.end)};
    } else if (has_near_word(rule, state->text, match)) {
        if (open->is_open)
            count_finding(state, open);
        else
            buffer_add(&state->opened, &rule->first_of_name, sizeof(size_t));
        open->finding = (struct finding){rule, match};
        open->is_open = true;
    }
}

/* A scan must end by itself, or Hyperscan will not free its scratch. */
static int take_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                      void *context)
{
    struct state *state = context;
    (void)flags;
    return !memory_guard(take_hit, &(struct hit){state, {&state->detector->rules[id], {from, to}}});
}

static bool judge(const struct classifier *classifier, void *self, const struct model_input *input,
                  struct verdict *verdict, struct rejection *rejection)
{
    struct state *state = self;
    state->text = plain_text(input->normaliser, input->document->text, input->document->syntax);
    state->secrets = input->secrets;
    state->score = 0;
    state->count = state->opened.size = 0;
    const hs_error_t status =
        hs_scan(state->detector->database, state->text.size ? (const char *)state->text.at : "",
                (unsigned)state->text.size, 0, state->scratch, take_match, state);
    if (status == HS_SCAN_TERMINATED)
        memory_run_out();
    for (size_t i = 0; i < BUFFER_COUNT(&state->opened, size_t); i++) {
        struct open_finding *open = &state->of_name[BUFFER_ITEMS(&state->opened, size_t)[i]];
        count_finding(state, open);
        *open = (struct open_finding){0};
    }
    *verdict = verdict_from_score(classifier, state->score);
    return status == HS_SUCCESS ||
           reject(rejection, REJECT_MALFORMED, "Hyperscan gave the error %d", status);
}

static void write_result(const struct classifier *classifier, void *self,
                         const struct model_input *input, const struct verdict *verdict,
                         const struct result_style *style, struct buffer *out)
{
    const struct state *state = self;
    (void)classifier;
    buffer_add_text(out, ",\"score\":");
    json_write_real(out, verdict->score);
    if (state->count == 0) {
        buffer_add_text(out, ",\"findings\":[]");
        return;
    }
    struct findings findings = findings_start(input, style, out);
    for (size_t i = 0; i < state->count && finding_open(&findings, "rule"); i++) {
        json_write_string(out, bytes_of(state->first[i].rule->name));
        finding_close(&findings, state->first[i].extent);
    }
    findings.count = state->count;
    findings_end(&findings);
}

const struct model_kind detector_kind = {
    .name = "detector",
    .number = KIND_DETECTOR,
    .last_alphabet = ALPHABET_UNICODE,
    .built_in = SENSITIVE_NAME,
    .make_built_in = make_sensitive,
    .open = detector_open,
    .close = detector_close,
    .describe = describe,
    .configure = configure,
    .state_bytes = state_bytes,
    .state_new = state_new,
    .state_free = state_free,
    .judge = judge,
    .write_result = write_result,
};
