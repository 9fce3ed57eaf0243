/* What a mail server or a proxy is told to do with a document, from the weakest to the strongest.
 */
#pragma once

enum action {
    ACTION_PASS,
    ACTION_TAG,
    ACTION_DEFER,
    ACTION_QUARANTINE,
    ACTION_REJECT,
    ACTION_COUNT
};

#define MODEL_ACTION_NAMES "tag|defer|quarantine|reject"
#define ACTION_NAMES "pass|" MODEL_ACTION_NAMES

static inline const char *action_name(enum action action)
{
    static const char *const names[ACTION_COUNT] = {"pass", "tag", "defer", "quarantine", "reject"};
    return names[action];
}
