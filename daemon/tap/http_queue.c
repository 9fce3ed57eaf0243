#include "tap/http_queue.h"

#include "tap/session.h"

#define MOST_BYTES (64 * KIB)
#define LONGEST_TEXT (2 * KIB)

/* Its method, URL and host follow. */
struct request {
    uint32_t ack; /* how much of the responses the client had by then */
    uint16_t sizes[3];
};

void http_queue_add(struct speaker *client, const struct http_head *request)
{
    struct session *session = client->session;
    const struct bytes texts[] = {request->method, request->url, request->host};
    struct request entry = {client->ack};
    if (session->queue.size > MOST_BYTES) {
        session->queue.size = 0;
        session->has_holes = true;
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        entry.sizes[i] = (uint16_t)LESSER(texts[i].size, LONGEST_TEXT);
    buffer_add(&session->queue, &entry, sizeof entry);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(&session->queue, texts[i].at, entry.sizes[i]);
}

static struct request request_at(const struct buffer *queue, size_t offset)
{
    struct request request;
    memcpy(&request, queue->data + offset, sizeof request);
    return request;
}

static size_t size_of(struct request request)
{
    return sizeof request + request.sizes[0] + request.sizes[1] + request.sizes[2];
}

void http_queue_drop(struct session *session)
{
    buffer_drop_front(&session->queue, size_of(request_at(&session->queue, 0)));
}

static bool came_by(struct request request, uint32_t position)
{
    return (int32_t)(request.ack - position) <= 0;
}

/* Where some messages were lost, their order no longer pairs them. A response then answers the
 * latest turn of requests that was sent before it began. */
static bool realign(struct session *session, uint32_t position)
{
    struct buffer *queue = &session->queue;
    size_t turn = 0;
    for (size_t at = 0; at < queue->size && came_by(request_at(queue, at), position);
         at += size_of(request_at(queue, at)))
        if (request_at(queue, at).ack != request_at(queue, turn).ack)
            turn = at;
    buffer_drop_front(queue, turn);
    return came_by(request_at(queue, 0), position);
}

void http_queue_match(struct session *session, uint32_t position, struct http_head *response)
{
    if (session->queue.size == 0 || (session->has_holes && !realign(session, position)))
        return;
    struct request request = request_at(&session->queue, 0);
    struct bytes *texts[] = {&response->method, &response->url, &response->host};
    const uint8_t *at = session->queue.data + sizeof request;
    for (size_t i = 0; i < COUNT_OF(texts); at += request.sizes[i++])
        *texts[i] = (struct bytes){at, request.sizes[i]};
}
