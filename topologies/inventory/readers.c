#include "topologies/inventory/readers.h"

#define ADDRESS_OF(reader) &(reader),

static const FcInventoryReader *const readers[] = {FC_INVENTORY_READERS(ADDRESS_OF)};

const FcInventoryReader *fc_reader_claiming(const char *text)
{
    for (int32_t i = 0; i < FC_COUNT(readers); i++)
        if (readers[i]->claims && readers[i]->claims(text))
            return readers[i];
    return NULL;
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
    const FcInventoryReader *claimant = fc_reader_claiming(text->whole);
    if (claimant)
        return claimant->read(inventory, text, error);
    for (int32_t i = 0; i < FC_COUNT(readers); i++)
        if (has_mark(readers[i], text->whole) &&
            (!fc_check_not_cancelled(error) || !readers[i]->read(inventory, text, error)))
            return false;
    return true;
}
