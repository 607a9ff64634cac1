/* What keeps a job's ranks from using the scale-up domain that they were meant to share. */
#pragma once

#include "topologies/job_ranks.h"

/* Why two of the job's nodes fall back from NVLink to the network, or NULL if none do. */
char *fc_job_clique_mismatch(const FcJob *job);

/* Fails on such a mismatch if the cluster forbids falling back, and on two ranks that share no switch. */
bool fc_job_check_domains(const FcJob *job, GError **error);
