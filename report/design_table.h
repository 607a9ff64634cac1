/* The designs of compare and size as tables. */
#pragma once

#include "report/table.h"
#include "study/designs.h"

/* A row for each of `designs` (FcDesign). CSV has more columns and more digits. */
FcTable *fc_design_table(const GPtrArray *designs, bool is_csv);

/* Both have no rows where the designs have no such results. */
FcTable *fc_job_table(const GPtrArray *designs);
FcTable *fc_failure_table(const GPtrArray *designs);
