#include "tools/train/report.h"

#include "core/base/log.h"
#include "core/base/utf8.h"

#define FEW_DOCUMENTS 10
#define MOST_WARNINGS 10
#define MOST_THRESHOLDS 3
#define POOR_RECALL 0.7
#define SHOWN_BYTES 60

static void warn_of_small_labels(const struct corpus *corpus)
{
    size_t small = 0;
    for (size_t i = 0; i < corpus->label_count; i++) {
        const struct label *label = &corpus->labels[i];
        if (label->documents < FEW_DOCUMENTS && small++ < MOST_WARNINGS)
            log_warning("the label \"%s\" is rare: it has only %zu document%s", label->name,
                        label->documents, label->documents == 1 ? "" : "s");
    }
    if (small > MOST_WARNINGS)
        log_warning("in all, %zu labels have fewer than %d documents", small, FEW_DOCUMENTS);
}

/* Such as "corn,wheat" beside "corn". */
static void warn_of_joined_labels(const struct corpus *corpus)
{
    for (size_t i = 0; i < corpus->label_count; i++) {
        const char *name = corpus->labels[i].name;
        const size_t end = strcspn(name, ",;|");
        if (!name[end] ||
            corpus_find_label(corpus, bytes_first(bytes_of(name), end)) == corpus->label_count)
            continue;
        log_warning("\"%s\" was taken for one label; if it is several, add --multi-label "
                    "--label-separator '%c'",
                    name, name[end]);
        return;
    }
}

static void warn_of_conflicts(const struct corpus *corpus)
{
    struct buffer text = {0};
    corpus_read(corpus, corpus->first_conflict[0], &text);
    const struct bytes shown = utf8_first(bytes_trim(buffer_bytes(&text)), SHOWN_BYTES);
    log_warning("%zu %s the same text as an earlier one with another label, such as "
                "\"%.*s\" under \"%s\" and \"%s\"; if both labels are right, add --multi-label",
                corpus->conflicts, corpus->conflicts == 1 ? "document has" : "documents have",
                (int)shown.size, shown.at,
                corpus->labels[corpus->entries[corpus->first_conflict[0]].label].name,
                corpus->labels[corpus->entries[corpus->first_conflict[1]].label].name);
    buffer_free(&text);
}

void report_corpus(const struct corpus *corpus)
{
    warn_of_small_labels(corpus);
    warn_of_joined_labels(corpus);
    if (corpus->conflicts)
        warn_of_conflicts(corpus);
}

struct tally {
    size_t present, given, right;
};

static double share(size_t part, size_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static double f1_of(struct tally tally)
{
    return share(2 * tally.right, tally.present + tally.given);
}

static void tally_labels(const struct study *study, struct tally *tallies)
{
    for (size_t i = 0; i < study->trial.count; i++) {
        double probabilities[MAX_TRAINED_LABELS];
        const struct label_mask *truth = trial_truth(&study->trial, i);
        const struct label_mask verdict =
            trial_verdict(&study->trial, &study->calibration, i, probabilities);
        FOR_EACH_LABEL (label, truth)
            tallies[label].present++;
        FOR_EACH_LABEL (label, &verdict) {
            tallies[label].given++;
            tallies[label].right += label_mask_has(truth, label);
        }
    }
}

struct ranked {
    double probability;
    bool has_label;
};

static int likeliest_first(const void *left, const void *right)
{
    const double a = ((const struct ranked *)left)->probability,
                 b = ((const struct ranked *)right)->probability;
    return (a < b) - (a > b);
}

/* The one with the best F1, and in `best` what it gives. */
static double find_threshold(const struct study *study, size_t label, struct tally *best)
{
    const size_t count = study->trial.count;
    struct ranked *all = memory_new(count + 1, sizeof *all);
    struct tally tally = {best->present};
    double threshold = 0.5;
    for (size_t i = 0; i < count; i++) {
        double probabilities[MAX_TRAINED_LABELS];
        trial_verdict(&study->trial, &study->calibration, i, probabilities);
        all[i] = (struct ranked){probabilities[label],
                                 label_mask_has(trial_truth(&study->trial, i), label)};
    }
    qsort(all, count, sizeof *all, likeliest_first);
    for (size_t i = 0; i < count; i++) {
        tally.given++;
        tally.right += all[i].has_label;
        if (all[i].probability > all[i + 1].probability && f1_of(tally) > f1_of(*best)) {
            *best = tally;
            threshold = (all[i].probability + all[i + 1].probability) / 2;
        }
    }
    free(all);
    return threshold;
}

static void warn_of_missed_labels(const struct study *study, const struct corpus *corpus,
                                  const struct tally *tallies)
{
    for (size_t label = 0, warned = 0; label < corpus->label_count && warned < MOST_THRESHOLDS;
         label++) {
        struct tally tally = tallies[label];
        const char *name = corpus->labels[label].name;
        const double recall = share(tally.right, tally.present);
        if (!corpus_label_is_rare(corpus, label) || tally.present < FEW_DOCUMENTS ||
            recall >= POOR_RECALL)
            continue;
        const double threshold = find_threshold(study, label, &tally);
        struct buffer advice = {0};
        if (threshold < 0.5)
            buffer_print(&advice,
                         "Used with ,target=%s,threshold=%.3g it finds %.1f%%, and %.1f%% of "
                         "what it finds is right. ",
                         name, threshold, 100 * share(tally.right, tally.present),
                         100 * share(tally.right, tally.given));
        log_warning("only %.1f%% of the documents are \"%s\", and the model finds %.1f%% of those. "
                    "%sWith --balance, training finds the most, and makes more false alarms",
                    100 * share(corpus->labels[label].documents, corpus->count), name, 100 * recall,
                    buffer_text(&advice));
        buffer_free(&advice);
        warned++;
    }
}

/* Of those that were held out, the documents that have just that label. */
static size_t count_alone(const struct trial *trial, size_t label)
{
    struct label_mask alone = {0};
    size_t count = 0;
    label_mask_add(&alone, label);
    for (size_t i = 0; i < trial->count; i++)
        count += memcmp(&alone, trial_truth(trial, i), sizeof alone) == 0;
    return count;
}

void report_training(const struct study *study, const struct corpus *corpus,
                     const struct training *recipe)
{
    const struct trial *trial = &study->trial;
    struct tally tallies[MAX_TRAINED_LABELS] = {0};
    size_t commonest = 0;
    log_info("learnt %zu terms for %zu labels from %zu documents%s", study->vocabulary.count,
             corpus->label_count, corpus->count,
             recipe->rules.has_word_parts ? ", with parts of words" : "");
    if (trial->count == 0) {
        log_warning(
            "there are too few documents to hold any out, so probabilities are not calibrated");
        return;
    }
    tally_labels(study, tallies);
    for (size_t label = 0; label < corpus->label_count; label++)
        commonest = tallies[label].present > tallies[commonest].present ? label : commonest;
    log_info(
        "held-out accuracy %.2f%%, on %zu documents; always guessing \"%s\" would score %.2f%%",
        100 - 100 * share(trial_errors(trial, &study->calibration), trial->count), trial->count,
        corpus->labels[commonest].name, 100 * share(count_alone(trial, commonest), trial->count));
    log_info("documents  precision  recall  label");
    for (size_t label = 0; label < corpus->label_count; label++)
        log_info("%9zu  %8.1f%%  %5.1f%%  %s", corpus->labels[label].documents,
                 100 * share(tallies[label].right, tallies[label].given),
                 100 * share(tallies[label].right, tallies[label].present),
                 corpus->labels[label].name);
    if (!recipe->balances)
        warn_of_missed_labels(study, corpus, tallies);
}
