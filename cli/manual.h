/* The manual page. */
#pragma once

#include <glib.h>

/* Appends it in roff. */
void fc_manual(GString *text);
