/* Prints a label and a score for each line of standard input.
 *
 *     cc example.c $(pkg-config --cflags --libs gramsift) -o example
 *     ./example spam.model,target=spam < messages.txt
 */
#include <gramsift.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    gramsift_error error = {GRAMSIFT_OK, ""};
    gramsift_model *model = gramsift_load(argc > 1 ? argv[1] : "starter", &error);
    gramsift_context *context = model ? gramsift_context_new(model, NULL, &error) : NULL;
    gramsift_verdict verdict;
    char *line = NULL;
    size_t room = 0;
    ssize_t size;

    while (context && (size = getline(&line, &room, stdin)) >= 0 &&
           gramsift_classify_text(context, line, (size_t)size, &verdict, &error)) {
        const char *label = gramsift_label(model, verdict.label);
        printf("%s %g\n", label ? label : "-", verdict.score);
    }
    if (error.status != GRAMSIFT_OK)
        fprintf(stderr, "%s\n", error.message);

    free(line);
    gramsift_context_free(context);
    gramsift_model_free(model);
    return error.status != GRAMSIFT_OK;
}
