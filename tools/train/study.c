#include "tools/train/study.h"

#include <math.h>

#include "run/process/thread.h"
#include "tools/train/kin.h"
#include "tools/train/split.h"

#define FOLDS 5
#define ENOUGH_HELD_OUT 4000
#define ENOUGH_OF_A_RARE_LABEL 200
#define UNCALIBRATED_TEMPERATURE 0.5

/* Parts of words must take this share off the loss. On long documents they also halve the speed, so
 * there they must add this much accuracy as well. */
#define WORTHWHILE_GAIN 0.03
#define LONG_DOCUMENT_BYTES 500
#define WORTHWHILE_ACCURACY 0.01

#define MOST_BLENDED_DOCUMENTS 5000 /* a larger corpus needs no steadying */

/* The first is the usual one, and the last is for small corpora. */
static const struct regimen regimens[] = {{3}, {1}, {10}, {3, .blend = 2}};

struct rehearsal {
    const struct corpus *corpus;
    const struct training *recipe;
    struct subset sample, by_kin;
    struct study *study;
    size_t folds, regimen_count;
    bool is_quick; /* the commonest terms are taken, and none are chosen for the real fit */
    struct trial trials[FOLDS][COUNT_OF(regimens)];
};

static struct subset choose_terms(struct problem problem, size_t most)
{
    size_t count = problem.rows->term_count;
    if (count <= most)
        return subset_of_all(count);
    problem.only_strength = problem.is_rough = true;
    problem.method = METHOD_SVM; /* whose choice serves Naive Bayes better than its own */
    problem.regimen = regimens[0];
    struct fit rough = fit_run(&problem);
    float *usefulness = count_documents(problem.rows, problem.training);
    for (size_t term = 0; term < count; term++)
        usefulness[term] = rough.strengths[term] * sqrtf(usefulness[term]);
    struct subset chosen = subset_of_highest(usefulness, count, most);
    free(usefulness);
    fit_free(&rough);
    return chosen;
}

static void rehearse_fold(struct rehearsal *rehearsal, size_t fold, struct problem problem)
{
    const size_t most_terms = rehearsal->recipe->max_terms;
    const double width = LESSER(1.0 / FOLDS, MOST_HELD_OUT / (double)rehearsal->sample.count);
    struct split split = split_by_label(rehearsal->corpus, rehearsal->sample, rehearsal->by_kin,
                                        1 - (double)(fold + 1) * width, 1 - (double)fold * width);
    problem.training = split.training;
    struct subset chosen = rehearsal->is_quick
                               ? subset_of_all(LESSER(problem.rows->term_count, most_terms))
                               : choose_terms(problem, most_terms);
    struct rows rows = rows_restrict(problem.rows, chosen);
    problem.rows = &rows;
    problem.is_rough = rehearsal->is_quick;
    for (size_t i = 0; i < rehearsal->regimen_count; i++) {
        problem.regimen = regimens[i];
        struct fit fit = fit_run(&problem);
        trial_add(&rehearsal->trials[fold][i], &fit, &rows, split.held_out);
        fit_free(&fit);
    }
    rows_free(&rows);
    free(chosen.indexes);
    split_free(&split);
}

/* The folds and the real choice of terms do not depend on each other, so they run side by side. */
static void explore(void *context, size_t task)
{
    struct rehearsal *rehearsal = context;
    struct study *study = rehearsal->study;
    const struct training *recipe = rehearsal->recipe;
    const size_t folds = rehearsal->folds;
    struct problem problem = {
        &study->rows, .method = recipe->method,
        .threads = LESSER((recipe->threads + folds) / (folds + 1) + 1, recipe->threads)};
    if (task < folds) {
        rehearse_fold(rehearsal, task, problem);
        return;
    }
    problem.training = subset_of_all(study->rows.count);
    study->chosen = choose_terms(problem, recipe->max_terms);
    free(problem.training.indexes);
}

static void choose_regimen(struct rehearsal *rehearsal)
{
    struct study *study = rehearsal->study;
    const bool is_svm = rehearsal->recipe->method == METHOD_SVM;
    study->regimen = regimens[0];
    study->calibration.curve = (struct curve){is_svm ? UNCALIBRATED_TEMPERATURE : 1, LONGEST_TAIL};
    for (size_t i = 0; i < rehearsal->regimen_count; i++) {
        struct trial all = {0};
        for (size_t fold = 0; fold < rehearsal->folds; fold++) {
            trial_merge(&all, &rehearsal->trials[fold][i]);
            trial_free(&rehearsal->trials[fold][i]);
        }
        const struct calibration calibration =
            all.count ? calibrate(&all, rehearsal->recipe->balances) : study->calibration;
        if (all.count && (i == 0 || calibration.loss < study->calibration.loss)) {
            const struct trial worse = study->trial;
            study->regimen = regimens[i];
            study->calibration = calibration;
            study->trial = all;
            all = worse;
        }
        trial_free(&all);
    }
}

static size_t count_folds(const struct corpus *corpus, size_t documents)
{
    size_t folds = (size_t)ENOUGH_HELD_OUT * FOLDS / GREATER(documents, 1) + 1;
    for (size_t label = 0; label < corpus->label_count; label++)
        if (corpus_label_is_rare(corpus, label) && corpus->label_count <= FOLDS)
            folds = GREATER(
                folds,
                (size_t)ENOUGH_OF_A_RARE_LABEL * FOLDS / corpus->labels[label].documents + 1);
    return documents < LEAST_TO_HOLD_OUT ? 0 : LESSER(folds, FOLDS);
}

/* Without an order by kin, it makes one and leaves it to the caller. */
static void rehearse(struct rehearsal *rehearsal)
{
    const struct training *recipe = rehearsal->recipe;
    struct study *study = rehearsal->study;
    *study = (struct study){0};
    rows_from_sample(&study->rows, &study->vocabulary, rehearsal->corpus, rehearsal->sample,
                     recipe);
    if (study->vocabulary.count == 0)
        return;
    rehearsal->folds = count_folds(rehearsal->corpus, rehearsal->sample.count);
    rehearsal->regimen_count =
        recipe->method == METHOD_SVM && !rehearsal->is_quick
            ? COUNT_OF(regimens) - (rehearsal->sample.count > MOST_BLENDED_DOCUMENTS)
            : 1;
    if (!rehearsal->by_kin.indexes)
        rehearsal->by_kin = order_by_kin(&study->rows);
    thread_for_each(rehearsal->folds + !rehearsal->is_quick, recipe->threads, explore, rehearsal);
    choose_regimen(rehearsal);
}

bool study_sample(struct study *study, const struct corpus *corpus, struct subset sample,
                  const struct training *recipe, struct error *error)
{
    struct rehearsal rehearsal = {corpus, recipe, sample, .study = study};
    rehearse(&rehearsal);
    free(rehearsal.by_kin.indexes);
    return study->vocabulary.count > 0 ||
           fail(error, "the documents have no words; is --text-field right?");
}

void study_free(struct study *study)
{
    rows_free(&study->rows);
    vocabulary_free(&study->vocabulary);
    free(study->chosen.indexes);
    trial_free(&study->trial);
}

bool word_parts_would_help(const struct corpus *corpus, struct subset sample,
                           const struct training *recipe)
{
    struct training variant = *recipe;
    struct study study;
    struct rehearsal rehearsal = {corpus, &variant, sample, .study = &study, .is_quick = true};
    double errors[2], losses[2];
    variant.rules.ngrams = 1;
    for (int has_parts = 0; has_parts < 2; has_parts++) {
        variant.rules.has_word_parts = has_parts;
        rehearse(&rehearsal);
        errors[has_parts] = (double)trial_errors(&study.trial, &study.calibration) /
                            (double)GREATER(study.trial.count, 1);
        losses[has_parts] = study.calibration.loss;
        study_free(&study);
    }
    free(rehearsal.by_kin.indexes);
    const bool are_long = corpus->bytes > LONG_DOCUMENT_BYTES * corpus->count;
    return errors[true] < errors[false] - (are_long ? WORTHWHILE_ACCURACY : 0) &&
           losses[true] < (1 - WORTHWHILE_GAIN) * losses[false];
}
