#include "tools/bench/transfer.h"

struct transfer {
    struct rig *rig;
    struct pinned from;
    cl_mem to;
};

static void send_once(void *context)
{
    struct transfer *transfer = context;
    rig_write(transfer->rig, transfer->to, transfer->from.host, transfer->from.size);
}

double transfer_rate(struct rig *rig, size_t size)
{
    struct transfer transfer = {rig, .to = rig_buffer(rig, CL_MEM_READ_ONLY, size, NULL)};
    rig->failed = rig->failed || !pinned_new(rig->device, &transfer.from, size, &rig->error);
    if (!rig->failed)
        memset(transfer.from.host, 1, size);
    double rate = (double)size * rig_rate(rig, send_once, &transfer);
    pinned_free(rig->device, &transfer.from);
    rig_release(transfer.to);
    return rate;
}

void transfer_add_panel(struct rigs *rigs, struct sheet *sheet)
{
    static const size_t sizes[] = {4 * KIB, 32 * KIB, 256 * KIB, 2 * MIB, 16 * MIB, 128 * MIB};
    struct panel panel = {"transfer", "Transfer to a device by size", "MB/s",
                          "The 2014 report's Tesla C2075 took 850 MB/s at 4 KB, and 3,200 at best.",
                          CHART_LINES};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        panel_add_column(&panel, "%s", size_text(sizes[i]).text);
    for (struct rig *rig = rigs->all + rigs->cpu_count; rig < rigs->all + rigs->count; rig++) {
        struct panel_row *row = panel_add_row(&panel, "%s", rig->name);
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            row->values[i] = transfer_rate(rig, sizes[i]) / 1e6;
    }
    sheet_add(sheet, &panel);
}
