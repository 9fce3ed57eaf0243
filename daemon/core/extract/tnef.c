/* libytnef prints its complaints to standard output, and believes the sizes that a file states. So
 * it runs in the sandbox, and sends back what it finds. */
#include "core/extract/tnef.h"

#include <stdio.h>
#include <ytnef.h>

#include "core/base/file.h"
#include "core/extract/file_type.h"
#include "core/extract/sandbox.h"

/* It is followed by the name and the data. */
struct item {
    uint32_t name_size, data_size;
    uint32_t is_body;
};

static struct bytes view(const variableLength *value)
{
    return value != MAPI_UNDEFINED && value->data && value->size > 0
               ? (struct bytes){value->data, (size_t)value->size}
               : bytes_of("");
}

static struct bytes property(MAPIProps *properties, DWORD type, DWORD id)
{
    return view(MAPIFindProperty(properties, PROP_TAG(type, id)));
}

static struct bytes up_to_nul(struct bytes text)
{
    return bytes_cut(&text, 0);
}

static struct bytes text_property(MAPIProps *properties, DWORD id)
{
    const struct bytes wide = property(properties, PT_UNICODE, id); /* libytnef has made it UTF-8 */
    return up_to_nul(wide.size ? wide : property(properties, PT_STRING8, id));
}

static bool send_item(int output, struct bytes name, struct bytes data, bool is_body)
{
    const struct item item = {(uint32_t)name.size, (uint32_t)data.size, is_body};
    return file_write(output, (struct bytes){(const uint8_t *)&item, sizeof item}) &&
           file_write(output, name) && file_write(output, data);
}

static struct bytes find_body(TNEFStruct *message)
{
    MAPIProps *properties = &message->MapiProperties;
    variableLength *packed = MAPIFindProperty(properties, PROP_TAG(PT_BINARY, PR_RTF_COMPRESSED));
    variableLength rtf = {0};
    if (view(packed).size)
        rtf.data = DecompressRTF(packed, &rtf.size);
    const struct bytes choices[] = {view(&rtf), property(properties, PT_BINARY, PR_BODY_HTML),
                                    text_property(properties, PR_BODY_HTML),
                                    text_property(properties, PR_BODY),
                                    up_to_nul(view(&message->body))};
    size_t first = 0;
    while (first + 1 < COUNT_OF(choices) && choices[first].size == 0)
        first++;
    return choices[first];
}

/* The process ends after this, so nothing is freed. */
static bool send_items(struct bytes input, int output)
{
    TNEFStruct message;
    TNEFInitialize(&message);
    bool good = TNEFParseMemory((BYTE *)input.at, (long)input.size, &message) == 0;
    good &= send_item(output, bytes_of(""), find_body(&message), true);
    for (Attachment *file = message.starting_attach.next; file; file = file->next) {
        const struct bytes name = text_property(&file->MAPI, PR_ATTACH_LONG_FILENAME);
        struct bytes data = view(&file->FileData);
        if (data.size == 0)
            data = property(&file->MAPI, PT_BINARY, PR_ATTACH_DATA_OBJ);
        if (data.size == 0) /* an attached message, after the id of its interface */
            data = bytes_after(property(&file->MAPI, PT_OBJECT, PR_ATTACH_DATA_OBJ), 16);
        good &= send_item(output, name.size ? name : up_to_nul(view(&file->Title)), data, false);
    }
    return good;
}

enum unread tnef_read(struct extractor *extractor, struct bytes data, struct buffer *out)
{
    const struct sandbox_job job = {
        .function = send_items, .input = data, .most_output = extractor_unpacking_room(extractor)};
    struct buffer items = {0};
    enum unread unread = sandbox_run(extractor, &job, &items);
    extractor->unpacked_bytes += items.size;
    struct item item;
    for (struct bytes rest = buffer_bytes(&items); rest.size >= sizeof item;) {
        memcpy(&item, rest.at, sizeof item);
        rest = bytes_after(rest, sizeof item);
        const struct stored_file file = {
            bytes_first(rest, item.name_size),
            bytes_first(bytes_after(rest, item.name_size), item.data_size), true};
        rest = bytes_after(rest, (size_t)item.name_size + item.data_size);
        /* A body that is itself a winmail.dat would be no part, and so escape the budget. */
        if (item.is_body && file_type_of(file.data).kind != FILE_TNEF)
            extract_content(extractor, &file, out);
        else if (!extract_file(extractor, &file, out))
            unread = UNREAD_TOO_LARGE;
    }
    buffer_free(&items);
    return unread;
}
