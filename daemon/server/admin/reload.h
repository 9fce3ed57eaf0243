/* Reads the models, their settings and the doors' certificates again, on a thread of its own, and
 * then puts them all in use or none. */
#pragma once

#include "server/admin/status.h"

/* Called on the main loop with each reload's number and its result, which stays the reload's. */
typedef void reload_handler(void *self, uint64_t number, json_t *answer);

/* It counts in the status, and changes the certificates of the listeners. */
struct reload *reload_new(struct loop *main_loop, struct status *status,
                          struct listeners *listeners, reload_handler *on_result, void *self);

/* Returns the number of a reload that begins no earlier than now. */
uint64_t reload_request(struct reload *reload);

/* No reload begins between these two. False, with nothing paused, if one is under way. */
bool reload_pause(struct reload *reload);
void reload_resume(struct reload *reload);

/* Gives up a reload that is under way. False if its thread is stuck, and so may yet look at the
 * settings and the doors. Free it once the main loop has no more tasks. Both take NULL. */
bool reload_stop(struct reload *reload);
void reload_free(struct reload *reload);
