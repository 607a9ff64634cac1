#include "topologies/inventory/readers.h"

#define ADDRESS_OF(reader) &(reader),

static const FcInventoryReader *const readers[] = {FC_INVENTORY_READERS(ADDRESS_OF)};

static int32_t row_claiming(const char *text)
{
    for (int32_t i = 0; i < FC_COUNT(readers); i++)
        if (readers[i]->claims && readers[i]->claims(text))
            return i;
    return FC_NONE;
}

const FcInventoryReader *fc_reader_claiming(const char *text)
{
    const int32_t row = row_claiming(text);
    return row == FC_NONE ? NULL : readers[row];
}

static bool has_mark(const FcInventoryReader *reader, const char *text)
{
    for (int32_t i = 0; i < FC_COUNT(reader->marks) && reader->marks[i]; i++)
        if (strcasestr(text, reader->marks[i]))
            return true;
    return false;
}

bool fc_readers_read(FcInventory *inventory, const FcText *text, GError **error)
{
    const int32_t row = row_claiming(text->whole);
    if (row != FC_NONE)
        return readers[row]->read(inventory, text, error);
    for (int32_t i = 0; i < FC_COUNT(readers); i++)
        if (has_mark(readers[i], text->whole) &&
            (!fc_check_not_cancelled(error) || !readers[i]->read(inventory, text, error)))
            return false;
    return true;
}
