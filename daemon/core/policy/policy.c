#include "core/policy/policy.h"

const char *gap_name(enum gap gap)
{
    static const char *const names[GAP_COUNT] = {"too_large", "unread", "deadline", "busy"};
    return names[gap];
}

void policy_rows(struct policy *policy, struct option_row *rows)
{
    const struct option_row table[POLICY_ROWS] = {
        {"on_too_large", OPTION_CHOICE, &policy->on_too_large, ACTION_NAMES,
         "for a document of which only the start could be judged"},
        {"on_unread", OPTION_CHOICE, &policy->on_unread, ACTION_NAMES,
         "for a document with a part that could not be read"},
        {"unread_pictures", OPTION_SWITCH, &policy->counts_pictures, NULL,
         "a picture counts as such a part"},
        {"on_deadline", OPTION_CHOICE, &policy->on_deadline, ACTION_NAMES,
         "for a document that the daemon had no time or memory for"},
        {"deadline", OPTION_NUMBER, &policy->deadline, "SECONDS",
         "from a document's last byte to its answer", 0.001, 3600},
        {"dry_run", OPTION_SWITCH, &policy->is_dry_run, NULL, "log each action, and take none"},
        {"spam_flag", OPTION_SWITCH, &policy->adds_spam_flag, NULL,
         "add X-Spam-Flag to the X-Gramsift headers"},
        {"tag_clean", OPTION_SWITCH, &policy->tags_clean, NULL,
         "add the headers to mail that passes, too"},
    };
    memcpy(rows, table, sizeof table);
}

bool decision_fired(const struct decision *decision, size_t index)
{
    return decision->verdicts &&
           verdict_fires(&decision->models->classifiers[index], &decision->verdicts[index]);
}

static void ask_for(struct decision *decision, enum action action, const char *cause)
{
    if (action <= decision->action)
        return;
    decision->action = action;
    decision->cause = cause;
}

void policy_decide(const struct policy *policy, struct decision *decision)
{
    const size_t on_gap[GAP_COUNT] = {policy->on_too_large, policy->on_unread, policy->on_deadline,
                                      policy->on_deadline};
    for (size_t i = 0; decision->verdicts && i < decision->models->count; i++) {
        const struct classifier *classifier = &decision->models->classifiers[i];
        if (!decision_fired(decision, i))
            continue;
        decision->has_fired = true;
        ask_for(decision, classifier->action, classifier->name);
    }
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        if (decision->gaps >> gap & 1)
            ask_for(decision, (enum action)on_gap[gap], gap_name(gap));
}

void decision_write(const struct decision *decision, struct buffer *out)
{
    const char *before = ",\"unchecked\":[";
    buffer_print(out, ",\"action\":\"%s\"", action_name(decision->action));
    for (enum gap gap = 0; gap < GAP_COUNT; gap++) {
        if (decision->gaps >> gap & 1) {
            buffer_print(out, "%s\"%s\"", before, gap_name(gap));
            before = ",";
        }
    }
    buffer_add(out, "]", decision->gaps != 0);
}

bool models_may_fire(const struct model_set *models)
{
    bool may = false;
    for (size_t i = 0; i < models->count; i++)
        may |= models->classifiers[i].firing_label != NO_LABEL;
    return may;
}
