#include "server/sinks/syslog_message.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "server/sinks/event_line.h"

#define FACILITY_DAEMON 3
#define DEFAULT_MAX_BYTES 8000 /* rsyslog cuts at 8,096 */

struct rank {
    const char *message_id;
    size_t severity;
};

static struct rank rank_of(struct bytes line)
{
    if (bytes_are(event_line_field(line, "event_type"), "\"error\""))
        return (struct rank){"error", 5}; /* notice */
    if (event_line_field(line, "fired").size > strlen("[]"))
        return (struct rank){"fired", 4}; /* warning */
    return (struct rank){"verdict", 6};   /* informational */
}

void syslog_format_init(struct syslog_format *format)
{
    char host[HOST_NAME_MAX + 1] = "";
    *format = (struct syslog_format){FACILITY_DAEMON, DEFAULT_MAX_BYTES};
    gethostname(host, sizeof host - 1);
    for (char *at = host; *at; at++)
        if (*at <= ' ' || *at > '~')
            *at = '_';
    snprintf(format->origin, sizeof format->origin, "%s gramsift %d", *host ? host : "-", getpid());
}

void syslog_format_free(struct syslog_format *format)
{
    buffer_free(&format->json);
}

enum syslog_fit syslog_message_write(struct syslog_format *format, struct bytes line,
                                     bool is_counted, struct buffer *out)
{
    const struct rank rank = rank_of(line);
    /* The event's own time, since it may have been queued for hours. */
    struct bytes time = bytes_after(event_line_field(line, "timestamp"), 1);
    time = bytes_first(bytes_cut(&time, '"'), sizeof(struct timestamp));
    char header[256];
    const size_t header_size = (size_t)snprintf(header, sizeof header, "<%zu>1 %.*s %s %s - ",
                                                8 * format->facility + rank.severity,
                                                BYTES_SHOWN(time), format->origin, rank.message_id);
    const bool is_whole = header_size + line.size <= format->max_bytes;
    if (!is_whole) {
        buffer_reset(&format->json, MIB);
        buffer_add_bytes(&format->json, line);
        if (!event_line_shorten(&format->json, format->max_bytes - header_size))
            return SYSLOG_TOO_LARGE;
        line = buffer_bytes(&format->json);
    }
    if (is_counted)
        buffer_print(out, "%zu ", header_size + line.size);
    buffer_add(out, header, header_size);
    buffer_add_bytes(out, line);
    return is_whole ? SYSLOG_WHOLE : SYSLOG_SHORTENED;
}
