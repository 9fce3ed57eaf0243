/* What capture files and live captures share. */
#pragma once

#include <pcap/pcap.h>

#include "run/tap/tap.h"

/* Whether the filter, which may be NULL, can be compiled at all. */
bool libpcap_check_filter(const char *filter, struct error *error);

/* How one handle's frames are read. */
struct link {
    enum layer layer;

    /* A filter takes VLAN tags for another protocol. So libpcap lets all tagged frames through, and
     * this judges them without their tags. */
    struct bpf_program untagged_filter;
    size_t type_offset, header_size;
};

/* Sets the filter, and fills a link that is zeroed or was prepared before. */
bool libpcap_prepare(pcap_t *pcap, const char *filter, struct link *link, struct error *error);
void link_free(struct link *link);

uint64_t libpcap_time(const struct pcap_pkthdr *header);
void libpcap_give(struct tap *tap, const struct link *link, const struct pcap_pkthdr *header,
                  const uint8_t *frame);
