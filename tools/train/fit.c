#include "tools/train/fit.h"

#include <math.h>

struct fit fit_run(const struct problem *problem)
{
    const struct rows *rows = problem->rows;
    struct fit fit = {columns_for_labels(rows->label_count, rows->masks != NULL)};
    fit.strengths = memory_new(rows->term_count, sizeof(float));
    if (!problem->only_strength)
        fit.weights = memory_new(rows->term_count * fit.columns, sizeof(float));
    (problem->method == METHOD_SVM ? svm_fit : bayes_fit)(problem, &fit);
    if (fit.columns == 1)
        fit.biases[0] = -fit.biases[1];
    return fit;
}

void fit_free(struct fit *fit)
{
    free(fit->weights);
    free(fit->strengths);
}

void fit_score(const struct fit *fit, const struct rows *rows, size_t index, double *scores)
{
    const struct row *row = &rows->rows[index];
    double sums[MAX_TRAINED_LABELS] = {0}, scale = pow(GREATER(row->tokens, 1), -fit->length_power);
    for (size_t at = row->start; at < row->start + row->size; at++)
        for (size_t column = 0; column < fit->columns; column++)
            sums[column] += fit->weights[rows->terms[at] * fit->columns + column];
    for (size_t label = 0; label < rows->label_count; label++) {
        double sum = fit->columns > 1 ? sums[label] : label == 1 ? sums[0] : -sums[0];
        scores[label] = fit->biases[label] + sum * scale;
    }
}

float *count_documents(const struct rows *rows, struct subset subset)
{
    float *counts = memory_new(rows->term_count, sizeof *counts);
    for (size_t i = 0; i < subset.count; i++) {
        const struct row *row = &rows->rows[subset.indexes[i]];
        const uint32_t *terms = rows->terms + row->start;
        for (size_t at = 0; at < row->size; at++)
            counts[terms[at]] += (float)(at == 0 || terms[at] != terms[at - 1]);
    }
    return counts;
}
