/* The records of a file nearly always have the same keys in the same order, with the same spacing.
 * So what lies between the values of one record is kept, and the next is read by comparing it with
 * that. The members before the text are read from the front and those after it from the back, so
 * the text itself is never looked at. Whoever uses it must still check that it is the inside of one
 * string. */
#pragma once

#include "core/base/bytes.h"

#define MAX_ID_BYTES 8192
#define TEMPLATE_VALUES 24
#define TEMPLATE_GAP_BYTES 48

/* All zeros has learnt nothing. */
struct json_template {
    size_t count;    /* of values, each a string or a number */
    size_t text, id; /* which values those are; the id is `count` if there is none */
    size_t misses;   /* since it last matched */
    struct json_gap {
        uint8_t size;
        bool is_before_string; /* then it ends with the opening quote, and the next gap starts with
                                  the closing one */
        uint8_t bytes[TEMPLATE_GAP_BYTES];
    } gaps[TEMPLATE_VALUES + 1];
};

/* From a valid record without its line ending, and its text and id as they are written there. It
 * learns nothing from one that is too long in structure. */
void json_template_learn(struct json_template *template, struct bytes record, struct bytes text,
                         struct bytes id);

/* Sets the text without its quotes, and the id as a JSON value. False if the record differs, or has
 * anything but printable ASCII in its id, or beyond ASCII outside its text. */
bool json_template_match(const struct json_template *template, struct bytes record,
                         struct bytes *text, struct bytes *id);
