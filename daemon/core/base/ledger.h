/* A ledger lists all that an object of the library holds: memory, mappings, and what other
 * libraries made for it. So a call that runs out of memory can stop wherever it is, and the object
 * can still be given up whole. The programs keep none, and for them all of this does nothing. */
#pragma once

#include <stddef.h>

/* It belongs to one thread at a time. All zeros is empty. */
struct ledger {
    struct ledger_entry *entries;
    size_t count, capacity;
};

/* Makes it this thread's, and returns the one that was. Either may be NULL. */
struct ledger *ledger_use(struct ledger *ledger);
struct ledger *ledger_in_use(void);

/* Returns the resource, which may be NULL. Without `release`, it is plain memory. A second note
 * replaces the first. */
void *ledger_note(void *resource, void (*release)(void *resource));
void *ledger_note_mapping(void *pages, size_t size);

/* For whoever is about to release it. Returns it. */
void *ledger_forget(void *resource);

/* Releases all that it lists, and leaves it empty. Memory goes last, since the rest may use it. */
void ledger_release(struct ledger *ledger);
