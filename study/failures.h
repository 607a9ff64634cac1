/* What single failures cost a study's designs, as --failures asks. */
#pragma once

#include "study/study.h"

/* Fails on an option that is wrong, so that nothing is timed in vain. */
bool fc_failures_check_options(const FcOptions *options, GError **error);

/* Gives each featured design its outages. Does nothing without --failures. */
bool fc_study_try_failures(const FcStudy *study, GError **error);
