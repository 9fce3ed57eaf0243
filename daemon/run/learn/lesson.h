/* Correcting a model's file. Whoever does so holds a lock from reading it to replacing it, so two
 * who correct one file lose nothing of each other's. */
#pragma once

#include "core/model/judge.h"
#include "core/model/ngram/corrections.h"

struct lesson {
    const char *path;
    int lock;
    struct model *model; /* as the file has it */
    struct term_rules rules;
    struct corrector *corrector;
};

/* Waits for the lock. Close the lesson even on failure. */
bool lesson_open(struct lesson *lesson, const char *path, struct error *error);

/* The model with the corrector's changes; NULL on failure. The corrector is used up. */
struct model *lesson_finish(struct lesson *lesson, struct error *error);

/* The file is on the disk when it returns. */
bool lesson_store(const struct lesson *lesson, const struct model *corrected, struct error *error);
void lesson_close(struct lesson *lesson);
