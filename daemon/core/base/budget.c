#include "core/base/budget.h"

static double mebibytes(size_t size)
{
    return (double)size / (double)MIB;
}

void *budget_pages_new(struct budget *budget, size_t size, struct error *error)
{
    size_t cost = pages_cost(size), left = budget->limit - budget->used;
    void *pages = cost <= left ? pages_try_new(size) : NULL;
    if (pages) {
        budget->used += cost;
        return pages;
    }
    budget->has_refused = true;
    if (cost <= left)
        error_set(error, "there is not enough memory: the system refused %.1f MiB",
                  mebibytes(cost));
    else
        error_set(error,
                  "there is not enough memory: %.1f MiB more is needed, and %.1f of the spare "
                  "%.1f MiB is left",
                  mebibytes(cost), mebibytes(left), mebibytes(budget->limit));
    return NULL;
}

void budget_pages_free(struct budget *budget, void *pages, size_t size)
{
    budget->used -= pages ? pages_cost(size) : 0;
    pages_free(pages, size);
}

/* Pages that are never touched cost only a system call. */
bool budget_reserve(struct budget *budget, size_t size, struct error *error)
{
    void *trial = budget_pages_new(budget, size, error);
    pages_free(trial, size);
    return trial != NULL;
}
