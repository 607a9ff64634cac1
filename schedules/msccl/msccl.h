/* MSCCL's XML schedules: read, proved, turned into layouts, and written from ours. */
#pragma once

#include "base/xml.h"
#include "schedules/verify/verify.h"

typedef struct FcMsccl FcMsccl;

/* The attributes of the <algo> element. */
typedef struct {
    FcOrigin origin;
    FcCollective collective;
    FcProtocol protocol;
    int32_t ranks;
    int32_t chunks;
    int32_t channels;
    bool is_in_place;
    bool is_out_of_place;
    int64_t min_bytes;
    int64_t max_bytes; /* exclusive */
} FcMscclHead;

/* `root` is an <algo>. */
FcMsccl *fc_msccl_from_xml(const FcXml *root, GError **error);
void fc_msccl_free(FcMsccl *msccl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcMsccl, fc_msccl_free)

const FcMscclHead *fc_msccl_head(const FcMsccl *msccl);

/* The layout is the same for every size. If the file serves both in-place and out-of-place calls, either can be
 * asked for. */
FcLayout *fc_msccl_layout(const FcMsccl *msccl, bool is_in_place);
FcSchedule fc_msccl_schedule(const FcLayout *layout, FcProtocol protocol, int64_t slot_bytes, int64_t bytes);

/* Verifies the file in place, out of place or both, as it claims to serve. */
bool fc_msccl_verify(FcVerifier *verifier, const FcMsccl *msccl, GError **error);

/* The GPUs and the calls that a file is written for. */
typedef struct {
    int32_t sm_count;
    double memory_bytes;
    int64_t min_bytes;
    int64_t max_bytes;    /* inclusive */
    bool is_out_of_place; /* and not in place, since MSCCL 0.7 uses a file for only one of the two */
} FcMscclTarget;

/* The file for a schedule, or NULL if MSCCL cannot express, load or run it. */
char *fc_msccl_text(const FcSchedule *schedule, const FcMscclTarget *target, GError **error);
/* The most channels of a layout that MSCCL's limits leave room for; or 0. */
int32_t fc_msccl_max_channels(const FcLayout *layout, int32_t sm_count);
/* The nchunksperloop of the file for that many channels. */
int32_t fc_msccl_chunks_per_loop(const FcLayout *layout, int32_t channels);
