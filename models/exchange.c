#include "models/exchange.h"

#include "models/field_table.h"

#define PART FcExchangeModel
const FcField fc_exchange_fields[] = {
    {0},
};
