/* The layouts and schedules of a dispatch and a combine. */
#pragma once

#include "models/exchange.h"
#include "schedules/experts/router.h"

const FcExchangeModel *fc_exchange_model(const FcJob *job, FcExchangeKernel kernel);
/* The SMs that the kernel runs on, whether or not it holds them. */
int32_t fc_exchange_sms(const FcJob *job, FcExchangeKernel kernel);

/* `blocks` comes from fc_token_blocks. Fails, saying why, if the job cannot have that routing. The layout must
 * not outlive the context, which keeps the tables that like jobs share. */
FcLayout *fc_expert_layout(const FcJob *job, FcCollective collective, const FcExpertRouting *routing,
                           int32_t blocks, GError **error);

FcSchedule fc_expert_schedule(const FcJob *job, const FcLayout *layout, int64_t tokens);

/* What a layout sends for the average token. */
typedef struct {
    int64_t token_bytes;
    double network_copies;
    double scale_up_copies; /* from one rank to another in its island */
} FcTokenTraffic;

FcTokenTraffic fc_token_traffic(const FcJob *job, const FcLayout *layout);
