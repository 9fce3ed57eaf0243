#include "run/input/libpcap.h"

#include "core/base/clock.h"

static bool compile(pcap_t *pcap, const char *filter, struct bpf_program *program,
                    struct error *error)
{
    return pcap_compile(pcap, program, filter, true, PCAP_NETMASK_UNKNOWN) == 0 ||
           fail(error, "the filter \"%s\" is refused: %s", filter, pcap_geterr(pcap));
}

/* Some words have a meaning only on some links. */
bool libpcap_check_filter(const char *filter, struct error *error)
{
    static const int links[] = {DLT_LINUX_SLL2, DLT_EN10MB};
    bool compiles = !filter;
    for (size_t i = 0; !compiles && i < COUNT_OF(links); i++) {
        struct bpf_program program;
        pcap_t *pcap = memory_check(pcap_open_dead(links[i], UINT16_MAX));
        if ((compiles = compile(pcap, filter, &program, error)))
            pcap_freecode(&program);
        pcap_close(pcap);
    }
    return compiles;
}

bool libpcap_prepare(pcap_t *pcap, const char *filter, enum layer *link, struct error *error)
{
    struct bpf_program program;
    if ((*link = layer_of_link(pcap_datalink(pcap))) == LAYER_OTHER)
        return fail(error, "its link type, %s, is not one that gramsift reads",
                    pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)));
    if (!filter)
        return true;
    if (!compile(pcap, filter, &program, error))
        return false;
    bool is_set = pcap_setfilter(pcap, &program) == 0;
    pcap_freecode(&program);
    return is_set || fail(error, "the filter cannot be set: %s", pcap_geterr(pcap));
}

/* A damaged file may hold any number. */
uint64_t libpcap_time(const struct pcap_pkthdr *header)
{
    return (uint32_t)header->ts.tv_sec * SECOND + (uint32_t)header->ts.tv_usec * MICROSECOND;
}

void libpcap_give(struct tap *tap, enum layer link, const struct pcap_pkthdr *header,
                  const uint8_t *frame)
{
    tap_take(tap, link, (struct bytes){frame, header->caplen},
             header->len - LESSER(header->len, header->caplen), libpcap_time(header));
}
