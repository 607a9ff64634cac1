/* A line on a terminal that shows, during any long wait, the seconds so far and a query's progress. */
#pragma once

#include <glib.h>

#include "include/fabricast.h"

typedef struct FcTicker FcTicker;

/* Starts to draw after `quiet_s`. Returns NULL unless `descriptor` is a terminal; the others take that too. */
FcTicker *fc_ticker_new(FabricastQuery *query, int descriptor, double quiet_s);
/* Erases the line. */
void fc_ticker_free(FcTicker *ticker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcTicker, fc_ticker_free)

/* Other output goes between these two, which erase the line and then start the quiet time again. */
void fc_ticker_pause(FcTicker *ticker);
void fc_ticker_resume(FcTicker *ticker);
