/* Lets several threads read one large file of lines. It is cut into pieces at line ends, and each
 * piece is framed on the assumption that a record starts there. The pieces are then accepted in
 * order: the assumption holds if the piece before ended with a record. If one does not, it and all
 * later ones are thrown away and the stream reads on from there, so the records are always those
 * that one thread would find. */
#pragma once

#include "run/files/input.h"

/* All zeros is an input that is not split. */
struct split {
    struct framer framer; /* as each piece starts */
    uint64_t start;       /* of the first piece */
    uint64_t next;        /* where the next piece starts */
    uint64_t accepted;    /* where the last one that was accepted ends */
    size_t record_bytes;  /* on average */
    bool has_failed;
    unsigned failures, batches_to_wait;
};

struct piece {
    uint64_t offset;
    size_t size;
    bool is_sound;
};

/* These three are for whoever holds the input for reading. The first says whether it can be split
 * now, and the second whether there is another piece for that empty batch. The third needs every
 * piece to have been through split_accept. */
bool split_begin(struct split *split, struct input *input);
bool split_cut(struct split *split, const struct input *input, const struct batch *batch,
               struct piece *piece);
void split_end(struct split *split, struct input *input);

/* Any number at once. */
void split_read(const struct split *split, const struct input *input, struct piece *piece,
                struct batch *batch);

/* In order, one at a time. It numbers the records, or returns false if they must be thrown away. */
bool split_accept(struct split *split, struct input *input, const struct piece *piece,
                  struct batch *batch);
