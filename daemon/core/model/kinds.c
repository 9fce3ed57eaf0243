/* The table of kinds. No other file outside a kind's folder names it. */
#include "core/model/fasttext/fasttext.h"
#include "core/model/index/index_kind.h"
#include "core/model/ngram/ngram.h"
#include "core/model/pattern/detector.h"

const struct model_kind *const model_kinds[] = {
    &term_list_kind, &trained_kind,  &index_kind, &relatedness_kind,
    &fasttext_kind,  &detector_kind, NULL,
};
