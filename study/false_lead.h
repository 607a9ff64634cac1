/* Lesser hardware that is ahead of better only through the schedules that NCCL chooses for each. */
#pragma once

#include "study/study.h"

/* Holds `design` against the study's designs with better hardware. If it is ahead of one, and a setting
 * gives that one as much, its `false_lead` is filled in. Each design is looked at once. */
bool fc_study_check_lead(const FcStudy *study, FcDesign *design, GError **error);

/* A setting that gives the design `gain` times its throughput; `better` stays NULL if there is none. */
bool fc_study_find_setting(const FcStudy *study, FcDesign *design, double gain, FcFalseLead *found,
                           GError **error);

#define FC_FALSE_LEAD_REMARK "ahead only by NCCL's choice"

/* Says so in the verdict, and marks the design. */
void fc_study_say_false_lead(const FcStudy *study, FcDesign *design);
