/* Stored models and indexes, and the kernels that use them. */
#include "core/model/ngram/corrections.h"
#include "kernels/cpu/scorer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support.h"

/* These would be most of an lsh index, so they are left as zeros at its end. */
#define ADDS_PLANES 'P'
#define PLANES_BYTES ((size_t)LSH_DIMENSIONS * LSH_BITS)

/* The size and the checksum are put right, as a forger would. What loads must then be usable. */
static void correct(const struct model *model)
{
    static const char text[64 + KERNEL_PADDING] = "the ferry leaves, rolex";
    struct container container;
    struct error error;
    struct corrector *corrector = corrector_new(model, &error);
    if (corrector) {
        corrector_learn(corrector, bytes_of(model->labels[0]), bytes_of(text), &error);
        if (corrector_finish(corrector, &container, &error))
            container_free(&container);
    }
    corrector_free(corrector);
}

void fuzz_model(struct trial trial)
{
    static const struct read_options read_options = {"lines", .max_document_bytes = KIB};
    size_t size = trial.input.size + (trial.choices == ADDS_PLANES ? PLANES_BYTES : 0);
    struct container forged = {memcpy(memory_new(size, 1), trial.input.at, trial.input.size), size};
    if (forged.size >= sizeof *forged.header && trial.choices != UINT8_MAX &&
        strcmp(trial.target, "fasttext") != 0) {
        forged.header->size = forged.size;
        container_seal(&forged);
    }
    const char *path = file_holding(container_bytes(&forged));
    char *twin = memory_print("twin=%s", path); /* two of a kind are fused */
    struct text_list specs = {(const char *[]){path, twin}, 1 + (trial.choices & 1)};
    struct error error = {0};
    struct model_set *models = model_set_load(&specs, &error);
    REQUIRE(models || error.text[0]);
    if (models) {
        json_decref(model_describe(models->classifiers[0].model));
        correct(models->classifiers[0].model);
        classify_all(models, framer_start((struct layout){&read_options}, ORIGIN_FILE),
                     bytes_of("the ferry leaves the harbour at dawn and returns by the light of "
                              "the evening\ncheap real rolex watches, café 中文\n\n"),
                     NULL, SIZE_MAX);
    }
    model_set_release(models);
    free(twin);
    free(forged.header);
}

#define TABLES 3
#define MOST_TOTALS 32

static void score(struct scorer *scorer, struct bytes text, enum text_syntax syntax, bool directly,
                  int64_t *totals)
{
    struct normaliser normaliser = {0};
    if (!directly || !scorer_run(scorer, text.at, text.size, syntax, totals, NULL)) {
        text = normalise(&normaliser, text, syntax);
        REQUIRE(scorer_run(scorer, text.at, text.size, SYNTAX_NORMALISED, totals, NULL));
    }
    normaliser_reset(&normaliser, 0);
}

/* Every kernel must agree with the plain one on the normalised text. Spaces come first, so that a
 * short input can lie across the edge of a stretch. */
void fuzz_kernels(struct trial trial)
{
    static struct model *models[TABLES];
    static struct scorer *scorers[3];
    static size_t count;
    if (!count) {
        struct term_table tables[TABLES];
        uint64_t seed = 1;
        for (size_t i = 0; i < TABLES; i++) {
            models[i] = random_model(&seed, i * i * 2, i ? 3 : TERM_MAX_TOKENS, i % 2, i == 1);
            tables[i] = models[i]->dictionary->table;
        }
        for (; cpu_kernel_at(count); count++)
            scorers[count] = scorer_create(cpu_kernel_at(count), tables, TABLES);
    }
    struct buffer spaced = {0};
    buffer_print(&spaced, "%*s", trial.choices & 2 ? STRETCH_BYTES - (int)trial.choices / 4 : 0,
                 "");
    buffer_add_bytes(&spaced, trial.input);
    struct bytes text = tight_copy(buffer_bytes(&spaced));
    enum text_syntax syntax = trial.choices & 1 ? SYNTAX_MARKUP : SYNTAX_PLAIN;
    int64_t expected[MOST_TOTALS] = {0}, totals[MOST_TOTALS] = {0};
    score(scorers[count - 1], text, syntax, false, expected);
    for (size_t i = 0; i < count; i++) {
        bool is_hard =
            syntax == SYNTAX_MARKUP && cpu_kernel_at(i)->has_hard_tags(text.at, text.size);
        score(scorers[i], text, syntax, !is_hard, totals);
        REQUIRE(memcmp(totals, expected, sizeof totals) == 0);
    }
    buffer_free(&spaced);
    free((void *)text.at);
}
