#include "tools/bench/roofline/gridding.h"

#include "run/process/thread.h"
#include "tools/bench/measure.h"
#include "tools/bench/roofline/loops.h"

#define SIDE 2048
#define GRID_CELLS ((size_t)SIDE * SIDE)
#define CELLS_PER_PASS ((size_t)1 << 23)
#define SMALLEST_KERNEL 16
#define TOLERANCE 1e-4

/* Samples are sorted into bands as high as a kernel. A patch reaches into the next band but no
 * further, so all even bands can be gridded at once without locks, and then all odd ones. */
struct survey {
    struct rig *rig;
    struct gridding gridding;
    size_t count, kernel_cells, band_count;
    uint32_t band_starts[SIDE / SMALLEST_KERNEL + 1];
    enum direction direction;
    size_t parity;
    cl_mem kernels, placings, grid, values, bands;
};

static float uniform(uint64_t *state, double reach)
{
    return (float)((next_random(state) / 0x1p31 - 1) * reach);
}

static float complex *fill_randomly(float complex *cells, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < 2 * count; i++)
        ((float *)cells)[i] = uniform(&seed, 1);
    return cells;
}

static int topmost_first(const void *left, const void *right)
{
    const struct placing *a = left, *b = right;
    return (a->patch > b->patch) - (a->patch < b->patch);
}

static struct placing *place_samples(struct survey *survey, uint32_t width)
{
    struct placing *placings = memory_new(survey->count, sizeof *placings);
    uint64_t state = 1;
    for (size_t placed = 0; placed < survey->count;) {
        float u = uniform(&state, SIDE / 2.0), v = uniform(&state, SIDE / 2.0);
        placed += grid_place(SIDE, (int)width, u, v, uniform(&state, (GRID_PLANES + 1) / 2.0),
                             &placings[placed]);
    }
    qsort(placings, survey->count, sizeof *placings, topmost_first);
    for (size_t i = 0; i < survey->count; i++)
        survey->band_starts[placings[i].patch / SIDE / width + 1]++;
    for (size_t band = 0; band < survey->band_count; band++)
        survey->band_starts[band + 1] += survey->band_starts[band];
    return placings;
}

static float complex *random_cells(size_t count, uint64_t seed)
{
    return fill_randomly(pages_new(count * sizeof(float complex)), count, seed);
}

struct survey *survey_new(struct rig *rig, uint32_t kernel_side)
{
    const size_t area = (size_t)kernel_side * kernel_side, cell = sizeof(float complex);
    struct survey *survey = memory_new(1, sizeof *survey);
    struct gridding *gridding = &survey->gridding;
    *survey =
        (struct survey){rig, .count = CELLS_PER_PASS / area,
                        .kernel_cells = area * GRID_OVERSAMPLING * GRID_OVERSAMPLING * GRID_PLANES,
                        .band_count = SIDE / kernel_side};
    *gridding = (struct gridding){SIDE,
                                  kernel_side,
                                  1,
                                  random_cells(survey->kernel_cells, 2),
                                  place_samples(survey, kernel_side),
                                  random_cells(GRID_CELLS, 3),
                                  random_cells(survey->count, 4)};
    if (rig->device) {
        survey->kernels =
            rig_buffer(rig, CL_MEM_READ_ONLY, survey->kernel_cells * cell, gridding->kernels);
        survey->placings = rig_buffer(rig, CL_MEM_READ_ONLY, survey->count * sizeof(struct placing),
                                      gridding->placings);
        survey->bands =
            rig_buffer(rig, CL_MEM_READ_ONLY, sizeof survey->band_starts, survey->band_starts);
        survey->grid = rig_buffer(rig, CL_MEM_READ_WRITE, GRID_CELLS * cell, NULL);
        survey->values = rig_buffer(rig, CL_MEM_READ_WRITE, survey->count * cell, NULL);
    }
    return survey;
}

void survey_free(struct survey *survey)
{
    cl_mem buffers[] = {survey->kernels, survey->placings, survey->bands, survey->grid,
                        survey->values};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        rig_release(buffers[i]);
    pages_free((void *)survey->gridding.kernels, survey->kernel_cells * sizeof(float complex));
    pages_free(survey->gridding.grid, GRID_CELLS * sizeof(float complex));
    pages_free(survey->gridding.values, survey->count * sizeof(float complex));
    free((void *)survey->gridding.placings);
    free(survey);
}

static void run_band(void *context, size_t task)
{
    const struct survey *survey = context;
    const struct loops *loops = loops_like(survey->rig->kernel);
    size_t band = 2 * task + survey->parity;
    for (size_t i = survey->band_starts[band]; i < survey->band_starts[band + 1]; i++)
        (survey->direction == GRIDDING ? loops->grid : loops->degrid)(&survey->gridding, i);
}

#define SHARED_ARGUMENTS(survey)                                                                  \
    BUFFER_ARGUMENT((survey)->kernels), BUFFER_ARGUMENT((survey)->placings),                      \
        BUFFER_ARGUMENT((survey)->grid), BUFFER_ARGUMENT((survey)->values), COUNT_ARGUMENT(SIDE), \
        COUNT_ARGUMENT((survey)->gridding.kernel_side), COUNT_ARGUMENT((survey)->gridding.factor)

static void run_pass(void *context)
{
    struct survey *survey = context;
    struct rig *rig = survey->rig;
    for (survey->parity = 0; survey->parity < 2; survey->parity++) {
        if (!rig->device)
            thread_for_each(survey->band_count / 2, rig->threads, run_band, survey);
        else if (survey->direction == GRIDDING)
            RIG_LAUNCH(rig, "grid", (size_t)SIDE / 2 * survey->gridding.kernel_side,
                       SHARED_ARGUMENTS(survey), BUFFER_ARGUMENT(survey->bands),
                       COUNT_ARGUMENT(survey->parity));
        else if (survey->parity == 0)
            RIG_LAUNCH(rig, "degrid", survey->count * rig->group_size, SHARED_ARGUMENTS(survey));
    }
    if (rig->device)
        rig_wait(rig);
}

static void prepare(struct survey *survey, enum direction direction, uint32_t factor)
{
    const struct gridding *gridding = &survey->gridding;
    survey->direction = direction;
    survey->gridding.factor = factor;
    if (!survey->rig->device)
        return;
    rig_write(survey->rig, survey->grid, gridding->grid, GRID_CELLS * sizeof(float complex));
    rig_write(survey->rig, survey->values, gridding->values, survey->count * sizeof(float complex));
}

double survey_rate(struct survey *survey, enum direction direction, uint32_t factor)
{
    prepare(survey, direction, factor);
    return 8.0 * factor * CELLS_PER_PASS * rig_rate(survey->rig, run_pass, survey);
}

static void run_once(struct survey *survey, enum direction direction, uint32_t factor)
{
    const struct gridding *gridding = &survey->gridding;
    if (direction == GRIDDING)
        memset(gridding->grid, 0, GRID_CELLS * sizeof(float complex));
    prepare(survey, direction, factor);
    run_pass(survey);
    if (!survey->rig->device)
        return;
    rig_read(survey->rig, survey->grid, gridding->grid, GRID_CELLS * sizeof(float complex));
    rig_read(survey->rig, survey->values, gridding->values, survey->count * sizeof(float complex));
}

static bool copies_kernel(struct survey *survey)
{
    const struct gridding *gridding = &survey->gridding;
    const struct placing placing = gridding->placings[survey->count / 2];
    const size_t width = gridding->kernel_side;
    memset(gridding->values, 0, survey->count * sizeof(float complex));
    gridding->values[survey->count / 2] = 1;
    run_once(survey, GRIDDING, 1);
    for (size_t at = 0; at < width * width; at++)
        if (gridding->grid[placing.patch + at / width * SIDE + at % width] !=
            gridding->kernels[placing.kernel + at])
            return false;
    return true;
}

static double complex inner_product(const float complex *a, const float complex *b, size_t count)
{
    double complex sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += conj(a[i]) * b[i];
    return sum;
}

double survey_check(struct survey *survey, uint32_t factor)
{
    const struct gridding *gridding = &survey->gridding;
    if (!copies_kernel(survey))
        rig_fail(survey->rig, "a sample of 1 did not copy its kernel to the grid");
    float complex *values = random_cells(survey->count, 5), *cells = random_cells(GRID_CELLS, 6);
    memcpy(gridding->values, values, survey->count * sizeof *values);
    run_once(survey, GRIDDING, factor);
    double complex forward = inner_product(gridding->grid, cells, GRID_CELLS);
    memcpy(gridding->grid, cells, GRID_CELLS * sizeof *cells);
    run_once(survey, DEGRIDDING, factor);
    double error =
        cabs(forward - inner_product(values, gridding->values, survey->count)) / cabs(forward);
    if (!(error <= TOLERANCE))
        rig_fail(survey->rig, "degridding is not the adjoint of gridding: the error is %g", error);
    pages_free(values, survey->count * sizeof *values);
    pages_free(cells, GRID_CELLS * sizeof *cells);
    return error;
}
