/* The plan of training.
 *
 * 1. Take a sample that fits in memory. For most corpora that is all of it.
 * 2. Rehearse: hold out a fifth of the sample, choose terms and fit on the rest, once for each
 * cost. The held-out part picks the cost and the curve, and gives the accuracy that is
 * reported.
 * 3. Choose terms from the whole sample: fit roughly to all of them, and keep the most useful.
 * 4. Fit those terms to the whole corpus.
 */
#include "tools/train/trainer.h"

#include <math.h>

#include "run/process/thread.h"
#include "tools/train/calibrate.h"
#include "tools/train/export.h"
#include "tools/train/kin.h"

#define SAMPLE_BYTES (96 * MIB)
#define SAMPLE_BYTES_PER_TERM 64 /* for a recipe that wants very many */
#define FOLDS 5
#define ENOUGH_HELD_OUT 4000
#define MOST_HELD_OUT 20000
#define LEAST_TO_HOLD_OUT 20
#define UNCALIBRATED_TEMPERATURE 0.5

static const double costs[] = {1, 3, 10};
#define USUAL_COST 1 /* an index */

static size_t costs_to_try(const struct training *recipe)
{
    return recipe->method == METHOD_SVM ? COUNT_OF(costs) : 1;
}

struct split {
    struct subset training, held_out;
};

static void split_free(struct split *split)
{
    free(split->training.indexes);
    free(split->held_out.indexes);
}

/* Holds out, of each label's items, those that lie from `from` to `to` of the way through them in
 * the given order. Item i is document `documents.indexes[i]`. */
static struct split split_by_label(const struct corpus *corpus, struct subset documents,
                                   struct subset order, double from, double to)
{
    struct split split = {subset_new(documents.count), subset_new(documents.count)};
    size_t totals[MAX_TRAINED_LABELS] = {0}, passed[MAX_TRAINED_LABELS] = {0};
    for (size_t i = 0; i < documents.count; i++)
        totals[corpus->entries[documents.indexes[i]].label]++;
    for (size_t i = 0; i < order.count; i++) {
        uint32_t item = order.indexes[i], label = corpus->entries[documents.indexes[item]].label;
        double place = ((double)passed[label]++ + 0.5) / (double)totals[label];
        subset_add(place >= from && place < to && totals[label] > 1 ? &split.held_out
                                                                    : &split.training,
                   item);
    }
    return split;
}

/* Every label may have the same number of bytes, so a rare one is taken whole. */
static uint64_t label_quota(const struct corpus *corpus, uint64_t budget)
{
    uint64_t quota = 0;
    for (uint64_t step = (uint64_t)1 << 40; step; step /= 2) {
        uint64_t taken = 0;
        for (size_t label = 0; label < corpus->label_count; label++)
            taken += LESSER(corpus->labels[label].bytes, quota + step);
        quota += taken <= budget ? step : 0;
    }
    return quota;
}

/* In the order of the corpus. `candidates` is shuffled. */
static struct subset draw_sample(const struct corpus *corpus, struct subset candidates,
                                 uint64_t budget)
{
    uint64_t quota = label_quota(corpus, budget), taken[MAX_TRAINED_LABELS] = {0};
    bool *drawn = memory_new(corpus->count, sizeof *drawn);
    struct subset sample = subset_new(candidates.count);
    subset_shuffle(candidates, &(uint64_t){2});
    for (size_t i = 0; i < candidates.count; i++) {
        const struct entry *entry = &corpus->entries[candidates.indexes[i]];
        drawn[candidates.indexes[i]] = taken[entry->label] < quota;
        taken[entry->label] += entry->size;
    }
    for (size_t i = 0; i < corpus->count; i++)
        if (drawn[i])
            subset_add(&sample, i);
    free(drawn);
    return sample;
}

static struct subset choose_terms(struct problem problem, size_t most)
{
    size_t count = problem.rows->term_count;
    if (count <= most)
        return subset_of_all(count);
    problem.only_strength = true;
    problem.method = METHOD_SVM; /* whose choice serves Naive Bayes better than its own */
    problem.cost = costs[USUAL_COST];
    struct fit rough = fit_run(&problem);
    float *usefulness = count_documents(problem.rows, problem.training);
    for (size_t term = 0; term < count; term++)
        usefulness[term] = rough.strengths[term] * sqrtf(usefulness[term]);
    struct subset chosen = subset_of_highest(usefulness, count, most);
    free(usefulness);
    fit_free(&rough);
    return chosen;
}

struct trainer {
    const struct corpus *corpus;
    const struct training *recipe;
    struct subset sample;
    struct subset by_kin; /* its rows */
    struct rows rows;
    struct vocabulary vocabulary;

    size_t folds;
    struct trial trials[FOLDS][COUNT_OF(costs)];
    struct subset chosen; /* terms, from the whole sample */
    double cost;
    struct calibration calibration;
    size_t held_out;
};

static void rehearse_fold(struct trainer *trainer, size_t fold, struct problem problem)
{
    double width = LESSER(1.0 / FOLDS, MOST_HELD_OUT / (double)trainer->sample.count);
    struct split split = split_by_label(trainer->corpus, trainer->sample, trainer->by_kin,
                                        1 - (double)(fold + 1) * width, 1 - (double)fold * width);
    problem.training = split.training;
    struct subset chosen = choose_terms(problem, trainer->recipe->max_terms);
    struct rows rows = rows_restrict(&trainer->rows, chosen);
    problem.rows = &rows;
    for (size_t i = 0; i < costs_to_try(trainer->recipe); i++) {
        problem.cost = costs[i];
        struct fit fit = fit_run(&problem);
        trial_add(&trainer->trials[fold][i], &fit, &rows, split.held_out);
        fit_free(&fit);
    }
    rows_free(&rows);
    free(chosen.indexes);
    split_free(&split);
}

/* The folds and the real choice of terms do not depend on each other, so they run side by side. */
static void explore(void *context, size_t task)
{
    struct trainer *trainer = context;
    const struct training *recipe = trainer->recipe;
    struct problem problem = {
        &trainer->rows, .method = recipe->method,
        .threads =
            LESSER((recipe->threads + trainer->folds) / (trainer->folds + 1) + 1, recipe->threads)};
    if (task < trainer->folds) {
        rehearse_fold(trainer, task, problem);
        return;
    }
    problem.training = subset_of_all(trainer->rows.count);
    trainer->chosen = choose_terms(problem, recipe->max_terms);
    free(problem.training.indexes);
}

static void choose_cost(struct trainer *trainer)
{
    trainer->cost = costs[USUAL_COST];
    trainer->calibration.curve = (struct curve){
        trainer->recipe->method == METHOD_SVM ? UNCALIBRATED_TEMPERATURE : 1, LONGEST_TAIL};
    for (size_t i = 0; i < costs_to_try(trainer->recipe); i++) {
        struct trial all = {0};
        for (size_t fold = 0; fold < trainer->folds; fold++) {
            trial_merge(&all, &trainer->trials[fold][i]);
            trial_free(&trainer->trials[fold][i]);
        }
        struct calibration calibration = all.count ? calibrate(&all) : trainer->calibration;
        if (all.count && (i == 0 || calibration.loss < trainer->calibration.loss)) {
            trainer->cost = costs[i];
            trainer->calibration = calibration;
            trainer->held_out = all.count;
        }
        trial_free(&all);
    }
}

static bool study_sample(struct trainer *trainer, struct error *error)
{
    const struct training *recipe = trainer->recipe;
    size_t count = trainer->sample.count;
    rows_from_sample(&trainer->rows, &trainer->vocabulary, trainer->corpus, trainer->sample,
                     recipe);
    if (trainer->vocabulary.count == 0)
        return fail(error, "the documents have no words; is --text-field right?");
    trainer->folds =
        count < LEAST_TO_HOLD_OUT ? 0 : LESSER(FOLDS, (size_t)ENOUGH_HELD_OUT * FOLDS / count + 1);
    trainer->by_kin = order_by_kin(&trainer->rows);
    thread_for_each(trainer->folds + 1, recipe->threads, explore, trainer);
    free(trainer->by_kin.indexes);
    choose_cost(trainer);
    vocabulary_restrict(&trainer->vocabulary, trainer->chosen);
    return true;
}

static bool fit_and_export(struct trainer *trainer, struct split split, struct container *container,
                           struct error *error)
{
    const struct training *recipe = trainer->recipe;
    struct fit fit = fit_run(&(struct problem){&trainer->rows, split.training, recipe->method,
                                               trainer->cost, .threads = recipe->threads});
    if (split.held_out.count >= LEAST_TO_HOLD_OUT) {
        struct trial trial = {0};
        trial_add(&trial, &fit, &trainer->rows, split.held_out);
        trainer->calibration = calibrate(&trial);
        trainer->held_out = trial.count;
        trial_free(&trial);
    }
    rows_free(&trainer->rows);
    bool svm = recipe->method == METHOD_SVM;
    json_t *facts = memory_check(json_pack(
        "{s:s,s:I,s:o*,s:o*,s:f,s:i}", "method", svm ? "svm" : "nb", "documents",
        (json_int_t)trainer->corpus->count, "cost", svm ? json_real(trainer->cost) : NULL,
        "held_out_accuracy", trainer->held_out ? json_real(trainer->calibration.accuracy) : NULL,
        "temperature", trainer->calibration.curve.temperature, "tail",
        trainer->calibration.curve.tail));
    bool done =
        export_model(&fit, &trainer->vocabulary, trainer->corpus, recipe, facts, container, error);
    json_decref(facts);
    fit_free(&fit);
    return done;
}

bool train(const struct corpus *corpus, const struct training *recipe, struct container *container,
           struct training_report *report, struct error *error)
{
    struct trainer trainer = {corpus, recipe, subset_of_all(corpus->count)};
    uint64_t budget = GREATER(SAMPLE_BYTES, recipe->max_terms * SAMPLE_BYTES_PER_TERM);
    bool sampled = corpus->bytes > budget;

    /* A sample would misjudge the final model, and so large a corpus can spare a few documents. */
    double spared = sampled ? LESSER(0.05, MOST_HELD_OUT / (double)corpus->count) : 0;
    struct split split = split_by_label(corpus, trainer.sample, trainer.sample, 1 - spared, 1);
    if (sampled) {
        free(trainer.sample.indexes);
        trainer.sample = draw_sample(corpus, split.training, budget);
    }
    bool done = study_sample(&trainer, error);
    if (done) {
        struct rows all_terms = trainer.rows;
        if (!sampled)
            trainer.rows = rows_restrict(&all_terms, trainer.chosen);
        rows_free(&all_terms);
        done =
            !sampled || rows_from_corpus(&trainer.rows, &trainer.vocabulary, corpus, recipe, error);
    }
    done = done && fit_and_export(&trainer, split, container, error);
    *report = (struct training_report){trainer.vocabulary.count, trainer.held_out,
                                       trainer.calibration.accuracy};
    rows_free(&trainer.rows);
    vocabulary_free(&trainer.vocabulary);
    free(trainer.sample.indexes);
    free(trainer.chosen.indexes);
    split_free(&split);
    return done;
}
