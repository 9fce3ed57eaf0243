#include "server/sinks/lookup.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct lookup {
    atomic_int references; /* the thread's and the caller's */
    char *text;
    int done_fd;

    atomic_bool is_done; /* the rest is the thread's until then */
    bool has_found;
    struct address address;
    struct error error;
};

void lookup_abandon(struct lookup *lookup)
{
    if (!lookup || --lookup->references > 0)
        return;
    close(lookup->done_fd);
    free(lookup->text);
    free(lookup);
}

static void *run(void *argument)
{
    struct lookup *lookup = argument;
    lookup->has_found = address_parse(&lookup->address, lookup->text, &lookup->error);
    lookup->is_done = true;
    eventfd_write(lookup->done_fd, 1);
    lookup_abandon(lookup);
    return NULL;
}

/* Not thread_start, which would end the daemon if the system has no thread to give. */
static struct lookup *begin(const char *host, const char *port, struct error *error)
{
    pthread_t thread;
    const int done_fd = eventfd(0, EFD_CLOEXEC);
    if (done_fd < 0 && !fail(error, "cannot look up its name: %m"))
        return NULL;
    struct lookup *lookup = memory_new(1, sizeof *lookup);
    *lookup = (struct lookup){2, memory_print("[%s]:%s", host, port), done_fd};
    const int failure = pthread_create(&thread, NULL, run, lookup);
    if (!failure) {
        pthread_detach(thread);
        return lookup;
    }
    error_set(error, "cannot look up its name: %s", strerror(failure));
    lookup->references = 1;
    lookup_abandon(lookup);
    return NULL;
}

bool lookup_find(struct lookup **pending, const struct receiver *receiver, const char *port,
                 struct address *address, struct error *error)
{
    if (!*pending && !(*pending = begin(receiver->host, port, error)))
        return false;
    struct lookup *lookup = *pending;
    receiver_await(receiver, lookup->done_fd, POLLIN, receiver_deadline(receiver));
    if (!lookup->is_done)
        return fail(error, "looking up its name takes too long");
    const bool has_found = lookup->has_found;
    if (has_found)
        *address = lookup->address;
    else
        *error = lookup->error;
    *pending = NULL;
    lookup_abandon(lookup);
    return has_found;
}
