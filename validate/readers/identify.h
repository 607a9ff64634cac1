/* What a run was, where its header does not say: told from the columns and from busbw over algbw. */
#pragma once

#include "validate/run.h"

/* In a set of collectives, those that nccl-tests has and the model lacks, such as gather. */
#define FC_OTHER_COLLECTIVE FC_COLLECTIVE_COUNT

/* The collective of a program such as "all_reduce", or FC_OTHER_COLLECTIVE. */
FcCollective fc_program_collective(const char *program);

/* A bit for each collective that could have printed the run's rows. */
uint32_t fc_run_possible_collectives(const FcRun *run);

/* Whether the rows could come from that collective on so many ranks. */
bool fc_run_fits_ranks(const FcRun *run, FcCollective collective, int32_t ranks);
/* The header's count of ranks, or else the only one that fits the rows, or else 0. */
int32_t fc_run_ranks(const FcRun *run, FcCollective collective);

/* Whether two rows could be of one run. */
bool fc_clues_agree(const FcClues *one, const FcClues *other);
