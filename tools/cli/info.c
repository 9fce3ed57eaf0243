#include "core/base/utf8.h"
#include "core/model/model.h"
#include "kernels/cpu/kernel.h"
#include "tools/cli/commands.h"

static void print_value(const json_t *value)
{
    if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? ", " : "", stdout);
            print_value(json_array_get(value, i));
        }
        return;
    }
    char *text = json_is_string(value)
                     ? memory_print("%s", json_string_value(value))
                     : memory_check(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)));
    utf8_make_printable(text);
    fputs(text, stdout);
    free(text);
}

static void print_table(json_t *description, const struct model *model)
{
    const char *key;
    json_t *value;
    json_object_del(description, "biases");
    json_object_del(description, "lengths");
    if (model->dictionary)
        json_object_set_new(description, "longest_term",
                            json_integer(GREATER(table_max_tokens(&model->dictionary->table.shape),
                                                 model->dictionary->table.shape.baudot_words)));
    json_object_foreach (description, key, value) {
        char *name = memory_print("%s", key);
        utf8_make_printable(name);
        printf("%-20s", name);
        print_value(value);
        putchar('\n');
        free(name);
    }
}

int info_main(int argc, char **argv)
{
    bool as_json = false;
    const struct option_row flags[] = {
        {"json", OPTION_SWITCH, &as_json, NULL, "print one JSON object"}, {0}};
    const struct usage usage = {
        "gramsift info [--json] FILE", "Checks a model file and describes it.",
        "gramsift info news.model",    {flags},
        .least_operands = 1,           .most_operands = 1};
    struct error error;
    struct model *model = model_load(command_line_parse(&usage, argc, argv).items[0], &error);
    if (!model)
        return log_failure(&error);
    json_t *description = model_describe(model);
    if (as_json) {
        json_dumpf(description, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        print_table(description, model);
    }
    json_decref(description);
    model_free(model);
    return EXIT_DONE;
}
