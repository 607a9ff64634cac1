/* What a result holds. Nothing in it points into the context of the call that made it. */
#pragma once

#include "include/fabricast.h"
#include "report/report.h"

struct FabricastResult {
    FcReport report;
    FabricastStatus status;
    FabricastMessage error;
    GPtrArray *warnings; /* FabricastMessage */
    char *json;          /* NULL until it is finished, and where there is no answer */
};

FabricastResult *fc_result_new(void);
/* Publishes the warnings that the report has gained. */
void fc_result_take_warnings(FabricastResult *result);
/* `failure` may be NULL. */
void fc_result_finish(FabricastResult *result, const GError *failure);
