/* The peer for a pool: nats-peer URL COUNT fetches that many messages, acknowledges them unread,
 * and prints the seconds from its first fetch. */
#include <nats/nats.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "run/process/console.h"

#define BATCH 64

int main(int argc, char **argv)
{
    console_adopt_log();
    natsConnection *connection = NULL;
    natsSubscription *subscription = NULL;
    jsCtx *jetstream = NULL;
    if (argc != 3)
        return log_failure(&(struct error){"expected URL COUNT"});
    natsStatus status = natsConnection_ConnectTo(&connection, argv[1]);
    status = status ? status : natsConnection_JetStream(&jetstream, connection, NULL);
    status = status ? status
                    : js_PullSubscribe(&subscription, jetstream, "gramsift.documents", "bare", NULL,
                                       NULL, NULL);
    uint64_t start = clock_now();
    for (long left = strtol(argv[2], NULL, 10); left > 0 && !status;) {
        natsMsgList list = {0};
        status = natsSubscription_Fetch(&list, subscription, (int)LESSER(left, BATCH), 5000, NULL);
        for (int i = 0; i < list.Count; i++, left--)
            natsMsg_Ack(list.Msgs[i], NULL);
        natsMsgList_Destroy(&list);
    }
    status = status ? status : natsConnection_Flush(connection);
    if (status)
        log_error("%s", natsStatus_GetText(status));
    printf("%f\n", clock_seconds(clock_now() - start));
    return status ? EXIT_NOT_DONE : EXIT_DONE;
}
