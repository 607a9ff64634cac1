/* What every reader's message needs said when its file ends early. */
#pragma once

#include "base/error.h"

/* Adds to an input error that is about a file's last line, if that line has no end. */
void fc_note_if_cut_off(GError *error);
