/* Named values that remember where they came from: options, XML attributes and profile keys alike. */
#pragma once

#include "base/error.h"

typedef struct {
    char *name;
    char *value;
    FcOrigin origin;
} FcSetting;

/* FcSetting pointers, in the order first set. */
typedef GPtrArray FcSettings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcSettings, g_ptr_array_unref)

FcSettings *fc_settings_new(void);
void fc_settings_set(FcSettings *settings, const char *name, const char *value, FcOrigin origin);
void fc_settings_set_integer(FcSettings *settings, const char *name, int64_t value, FcOrigin origin);
/* Splits "NAME=VALUE" and sets it. `usage` ends the message if there is no "=". */
bool fc_settings_assign(FcSettings *settings, const char *assignment, const char *usage, GError **error);
/* Here and in fc_settings_assign a name that was set before moves to the end, so that order is precedence. */
void fc_settings_overlay(FcSettings *settings, const FcSettings *overrides);
void fc_settings_remove(FcSettings *settings, const char *name);
const FcSetting *fc_settings_find(const FcSettings *settings, const char *name);
const char *fc_settings_text(const FcSettings *settings, const char *name, const char *fallback);

static inline const FcSetting *fc_settings_at(const FcSettings *settings, int32_t index)
{
    return settings->pdata[index];
}

/* Sets an input error that quotes the setting and goes on with `format`. Returns false. */
bool fc_setting_fail(const FcSetting *setting, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Each leaves `value` alone when the setting is absent, and fails when it is malformed or out of range. */
bool fc_settings_integer(const FcSettings *settings, const char *name, int32_t min, int32_t max, int32_t *value,
                         GError **error);
bool fc_settings_real(const FcSettings *settings, const char *name, double min, double max, double *value,
                      GError **error);
bool fc_settings_bytes(const FcSettings *settings, const char *name, int64_t min, int64_t max, int64_t *value,
                       GError **error);
bool fc_settings_flag(const FcSettings *settings, const char *name, bool *value, GError **error);
/* `value` becomes an index into `choices`, which ends with NULL. */
bool fc_settings_choice(const FcSettings *settings, const char *name, const char *const *choices,
                        int32_t *value, GError **error);

/* The same for one word of a setting's value. */
bool fc_setting_word(const FcSetting *setting, const char *const *choices, const char *word, int32_t *value,
                     GError **error);

/* The first of `count` names that has no setting, or NULL. */
const char *fc_settings_missing(const FcSettings *settings, const char *const *names, int32_t count);

/* Fails on the first setting that is not in `known`. `owner` is the subject of "has no `noun`". */
bool fc_settings_check_names(const FcSettings *settings, const char *const *known, const char *owner,
                             const char *noun, GError **error);
