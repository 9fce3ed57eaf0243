#include "server/doors/requests/icap_head.h"

#include "core/text/header.h"

#define MOST_HTTP_HEAD_BYTES (256 * KIB) /* of both; Squid takes 64 KiB of each */

const char *icap_service_name(enum icap_service service)
{
    return service == ICAP_REQMOD ? "REQMOD" : "RESPMOD";
}

static bool parse_first_line(struct icap_head *head, struct bytes line, struct refusal *refusal)
{
    const struct bytes method = bytes_cut(&line, ' ');
    struct bytes url = bytes_cut(&line, ' ');
    const struct bytes service = bytes_after_last(bytes_cut(&url, '?'), '/');
    head->asks_for_options = bytes_are(method, "OPTIONS");
    head->service = bytes_are_caseless(service, "respmod") ? ICAP_RESPMOD : ICAP_REQMOD;
    if (!bytes_are(line, "ICAP/1.0"))
        return refuse_request(refusal, bytes_start_with(line, "ICAP/") ? 505 : 400,
                              "expected a request of ICAP/1.0");
    if (!head->asks_for_options && !bytes_are(method, "REQMOD") && !bytes_are(method, "RESPMOD"))
        return refuse_request(refusal, 501, "expected OPTIONS, REQMOD or RESPMOD");
    if (!bytes_are_caseless(service, icap_service_name(head->service)))
        return refuse_request(refusal, 404, "expected the service /reqmod or /respmod");
    return head->asks_for_options || bytes_are(method, icap_service_name(head->service)) ||
           refuse_request(refusal, 405, "REQMOD is for /reqmod, and RESPMOD for /respmod");
}

/* Such as "req-hdr=0, res-hdr=137, res-body=296": where each section starts. */
static bool parse_sections(struct icap_head *head, struct bytes list)
{
    size_t *open = NULL;
    for (uint64_t start = 0, offset; list.size; start = offset) {
        struct bytes number = bytes_trim(bytes_cut(&list, ','));
        const struct bytes name = bytes_cut(&number, '=');
        if (!bytes_as_count(number, 10, &offset) || offset < start ||
            offset > (open ? MOST_HTTP_HEAD_BYTES : 0))
            return false;
        if (open)
            *open = offset - start;
        if (bytes_end_caseless(name, "-body")) {
            head->has_body = !bytes_are_caseless(name, "null-body");
            return list.size == 0;
        }
        if (bytes_are_caseless(name, "req-hdr") && !open)
            open = &head->request_size;
        else if (bytes_are_caseless(name, "res-hdr") && open != &head->response_size)
            open = &head->response_size;
        else
            return false;
    }
    return false;
}

static bool list_has(struct bytes list, const char *item)
{
    bool has = false;
    while (list.size)
        has |= bytes_are_caseless(bytes_trim(bytes_cut(&list, ',')), item);
    return has;
}

bool icap_head_parse(struct icap_head *head, struct bytes text, struct refusal *refusal)
{
    struct bytes sections = {0};
    if (!parse_first_line(head, bytes_trim(bytes_cut(&text, '\n')), refusal))
        return false;
    for (struct field field; header_next(&text, &field);) {
        if (bytes_are_caseless(field.name, "encapsulated"))
            sections = field.value;
        else if (bytes_are_caseless(field.name, "x-client-ip"))
            head->client = field.value;
        else if (bytes_are_caseless(field.name, "x-client-username"))
            head->user = field.value;
        head->has_preview |= bytes_are_caseless(field.name, "preview");
        head->allows_204 |= bytes_are_caseless(field.name, "allow") && list_has(field.value, "204");
        head->closes |=
            bytes_are_caseless(field.name, "connection") && list_has(field.value, "close");
    }
    if (text.size)
        return refuse_request(refusal, 400, "the header is malformed");
    return (head->asks_for_options && !sections.size) || parse_sections(head, sections) ||
           refuse_request(refusal, 400, "the Encapsulated field is missing or malformed");
}
