#include "models/exchange.h"

#include "models/field_table.h"

#define PART FcExchangeModel
const FcField fc_exchange_fields[] = {
    {TIME("launch_us", launch_s)},
    {TIME("step_us", protocol.step_s)},
    {TIME("net_us", protocol.net_s)},
    {SHARE("payload_share", protocol.payload_share)},
    {FACTOR("copy_share", protocol.copy_share)},
    {FIELD("cut_through", protocol.cuts_through, FC_FIELD_FLAG)},
    {RATE("proxy_gbs", protocol.proxy_bytes_per_s), .fallback = "1e9"},
    {SHARE("scale_up_efficiency", scale_up_efficiency)},
    {FIELD("direct_nets", direct_nets, FC_FIELD_TEXT)},
    {TIME("proxy_us", proxy_s)},
    {SHARE("proxy_efficiency", proxy_efficiency)},
    {INTEGER("sms", sms, 1, 1024)},
    {FIELD("holds_sms", holds_sms, FC_FIELD_FLAG)},
    {INTEGER("chunk_tokens", chunk_tokens, 1, 1 << 30)},
    {INTEGER("queue_pairs", queue_pairs, 0, 128)},
    {0},
};
