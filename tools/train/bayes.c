/* Multinomial Naive Bayes, as in Reid's report. A term's weights are its log probabilities less
 * their mean over the labels, which changes no verdict and suits 16-bit weights. */
#include <math.h>

#include "tools/train/fit.h"

#define SMOOTHING 0.01

/* Stores each term's log probability, and returns the label's number of documents. */
static size_t estimate(const struct problem *problem, size_t label, const float *seen, double *logs)
{
    const struct rows *rows = problem->rows;
    size_t documents = 0;
    double total = 0;
    for (size_t term = 0; term < rows->term_count; term++) {
        logs[term] = SMOOTHING;
        total += seen[term] > 0 ? SMOOTHING : 0;
    }
    for (size_t i = 0; i < problem->training.count; i++) {
        const struct row *row = &rows->rows[problem->training.indexes[i]];
        if (row->label != label)
            continue;
        documents++;
        total += row->size;
        for (size_t at = row->start; at < row->start + row->size; at++)
            logs[rows->terms[at]]++;
    }
    double unseen = log(SMOOTHING / total);
    for (size_t term = 0; term < rows->term_count; term++)
        logs[term] = seen[term] == 0           ? 0
                     : logs[term] == SMOOTHING ? unseen
                                               : log(logs[term] / total);
    return documents;
}

void bayes_fit(const struct problem *problem, struct fit *fit)
{
    const size_t terms = problem->rows->term_count, labels = problem->rows->label_count;
    float *seen = count_documents(problem->rows, problem->training);
    double *logs = memory_new(terms, sizeof *logs), *means = memory_new(terms, sizeof *means);
    double mean_bias = 0;
    for (size_t label = 0; label < labels; label++) {
        size_t documents = estimate(problem, label, seen, logs);
        fit->biases[label] = log(GREATER((double)documents, 0.5));
        mean_bias += fit->biases[label] / (double)labels;
        for (size_t term = 0; term < terms; term++)
            means[term] += logs[term] / (double)labels;
    }
    for (size_t column = 0; column < fit->columns; column++) {
        size_t label = column_label(fit, column);
        estimate(problem, label, seen, logs);
        fit->biases[label] -= mean_bias;
        for (size_t term = 0; term < terms; term++)
            fit_store(fit, term, column, (float)(logs[term] - means[term]));
    }
    free(seen);
    free(logs);
    free(means);
}
