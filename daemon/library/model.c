#include "library/model.h"

#include "core/base/version.h"

struct loading {
    gramsift_model *model;
    struct text_list specs;
};

const char *gramsift_version(void)
{
    return GRAMSIFT_VERSION;
}

static enum gramsift_status load(void *argument, struct error *error)
{
    struct loading *loading = argument;
    gramsift_model *model = loading->model;
    if (!(model->set = model_set_load(&loading->specs, error)))
        return GRAMSIFT_BAD_MODEL;
    json_t *descriptions = json_array();
    for (size_t i = 0; i < model->set->count; i++)
        json_array_append_new(descriptions, classifier_describe(&model->set->classifiers[i]));
    model->description = json_dumps(descriptions, JSON_COMPACT);
    json_decref(descriptions);
    return GRAMSIFT_OK;
}

gramsift_model *gramsift_load_several(const char *const *specs, size_t count, gramsift_error *error)
{
    bool has_all = count > 0;
    for (size_t i = 0; i < count; i++)
        has_all &= specs[i] != NULL;
    if (!has_all) {
        call_fail(error, GRAMSIFT_BAD_ARGUMENT, "a model's name is missing");
        return NULL;
    }
    gramsift_model *model = calloc(1, sizeof *model);
    if (!model) {
        call_lacks_memory(error);
        return NULL;
    }
    model->references = 1;
    if (call_run(&model->ledger, load, &(struct loading){model, {(const char **)specs, count}},
                 error) == GRAMSIFT_OK)
        return model;
    gramsift_model_free(model);
    return NULL;
}

gramsift_model *gramsift_load(const char *spec, gramsift_error *error)
{
    return gramsift_load_several(&spec, 1, error);
}

void gramsift_model_free(gramsift_model *model)
{
    if (!model || --model->references > 0)
        return;
    ledger_release(&model->ledger);
    free(model);
}

const char *gramsift_label(const gramsift_model *model, int32_t number)
{
    const struct model *first = model->set->classifiers->model;
    return (size_t)number < first->label_count ? first->labels[number] : NULL;
}

const char *gramsift_describe(const gramsift_model *model)
{
    return model->description;
}

const void *gramsift_model_file(const gramsift_model *model, size_t *size)
{
    const struct bytes file = container_bytes(&model->set->classifiers->model->container);
    *size = file.size;
    return file.at;
}
