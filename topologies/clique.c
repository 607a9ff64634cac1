#include "topologies/clique.h"

static bool read_uuid(const FcSetting *setting, FcClique *clique, GError **error)
{
    enum {
        MAX_DIGITS = 32
    };
    int32_t digits = 0;
    clique->uuid[0] = clique->uuid[1] = 0;
    const char *c = setting->value + (g_ascii_strncasecmp(setting->value, "0x", 2) == 0 ? 2 : 0);
    for (; g_ascii_isxdigit(*c) || *c == '-' || *c == '.'; c++) {
        if (!g_ascii_isxdigit(*c))
            continue;
        clique->uuid[0] = clique->uuid[0] << 4 | clique->uuid[1] >> 60;
        clique->uuid[1] = clique->uuid[1] << 4 | (uint64_t)g_ascii_xdigit_value(*c);
        digits++;
    }
    clique->has_uuid = true;
    return (!*c && digits > 0 && digits <= MAX_DIGITS) ||
           fc_setting_fail(setting, error,
                           "is not a UUID; give up to 32 hex digits, as `nvidia-smi -q` prints ClusterUUID");
}

static bool read_id(const FcSetting *setting, FcClique *clique, GError **error)
{
    const bool is_hex = g_ascii_strncasecmp(setting->value, "0x", 2) == 0;
    guint64 id = 0;
    if (!g_ascii_string_to_unsigned(setting->value + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT32_MAX, &id,
                                    NULL))
        return fc_setting_fail(setting, error,
                               "is not a clique id; give a 32-bit number, like 32766 or 0x7ffe");
    clique->id = (int64_t)id;
    clique->has_id = true;
    return true;
}

bool fc_clique_read(const FcSettings *settings, const char *uuid_name, const char *id_name, FcClique *clique,
                    GError **error)
{
    const FcSetting *uuid = fc_settings_find(settings, uuid_name);
    const FcSetting *id = fc_settings_find(settings, id_name);
    return (!uuid || read_uuid(uuid, clique, error)) && (!id || read_id(id, clique, error));
}
