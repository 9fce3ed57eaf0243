/* What capture files and live captures share. */
#pragma once

#include <pcap/pcap.h>

#include "run/tap/tap.h"

/* Whether the filter, which may be NULL, can be compiled at all. */
bool libpcap_check_filter(const char *filter, struct error *error);

/* Sets the filter, and finds out what the frames start with. */
bool libpcap_prepare(pcap_t *pcap, const char *filter, enum layer *link, struct error *error);

uint64_t libpcap_time(const struct pcap_pkthdr *header);
void libpcap_give(struct tap *tap, enum layer link, const struct pcap_pkthdr *header,
                  const uint8_t *frame);
