/* What "parts" reports. */
#pragma once

#include "report/report.h"
#include "study/parts.h"

void fc_report_parts(FcReport *report, const FcPartsAnswer *answer);
/* Every cable with its two ports, as CSV. */
bool fc_cables_write(const char *path, const FcPartsAnswer *answer, GError **error);
