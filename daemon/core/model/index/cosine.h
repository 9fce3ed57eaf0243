/* Exact TF-IDF cosine, which lsh also ends with. */
#pragma once

#include "core/model/index/method.h"

/* Turns the rows' counts into weights of unit length. */
void cosine_finish(struct builder *builder);
bool cosine_open(struct index *index);
size_t cosine_bytes(const struct index *index);
void cosine_ask(struct searcher *searcher, size_t reference);
void cosine_score(struct searcher *searcher, size_t first, size_t count, double *scores);
void cosine_free(void *own);
