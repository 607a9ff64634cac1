/* The kernel interprets a rank's device program. In each thread block, the first warp looks for a task that is
 * ready, and the whole block then does that task's step.
 *
 * In Simple, a sender raises its counter after a fence. In LL and LL128, it raises the counter as the step
 * begins, with no fence, and the receiver waits on the flags in the data. A step that has begun waits only for
 * steps that began before it, so this adds no deadlock. Flags prove nothing to a transport, or in LL128 without
 * NVLink, so there the counter is fenced as in Simple. */
#pragma once

#include "exec/cuda/moves.h"

/* Tasks take turns, starting after the one that ran last. Returns -1 if the host has aborted the kernel. */
FC_INLINE int32_t await_task(const FcLaunchParameters *launch, const FcThreadBlock *thread_block, int32_t last)
{
    const FcDeviceProgram *program = &launch->program;
    uint32_t spins = 0;
    do {
        for (int32_t start = 0; start < thread_block->task_count; start += FC_WARP_THREADS) {
            const FcTask *task = &program->tasks[thread_block->first_task +
                                                 (last + 1 + start + FC_THREAD) % thread_block->task_count];
            const int32_t lane = fc_first_in_warp(start + FC_THREAD < thread_block->task_count &&
                                                  fc_task_is_ready(program, task));
            if (lane >= 0)
                return (last + 1 + start + lane) % thread_block->task_count;
        }
    } while (fc_first_in_warp(is_aborted(launch, &spins)) < 0);
    return -1;
}

/* A credit needs no memory fence: every load from its slot has returned by then. One alias fence on the way
 * from the block's accesses to the other end's is enough, so only the thread that publishes makes it. */
FC_INLINE void end_step(const FcDeviceProgram *program, const FcTask *task, const FcTaskStep *step)
{
    const int32_t last = task->in_count + (step->sends ? task->out_count : 0);
    for (int32_t i = (step->receives ? 0 : task->in_count) + FC_THREAD; i < last; i += FC_THREADS) {
        FcFifoEnd *end = &program->ends[task->first_end + i];
        const bool sends = i >= task->in_count;
        if (sends)
            fc_end_record_message(end, &program->message_sizes[step->first_message_size + i - task->in_count]);
        fc_end_advance(program, end);
        if (end->is_aliased)
            fc_fence_aliases();
        if (!sends || end->is_fenced)
            fc_publish(end, end->done, sends);
    }
}

FC_INLINE void do_step(FcFraming framing, const FcLaunchParameters *launch, FcTask *shared_task)
{
    const FcDeviceProgram *program = &launch->program;
    const FcTask task = *shared_task;
    const FcTaskStep step = program->steps[task.first_step + task.next];
    for (int32_t i = FC_THREAD; framing != FC_FRAMING_SIMPLE && step.sends && i < task.out_count;
         i += FC_THREADS) {
        const FcFifoEnd *end = &program->ends[task.first_end + task.in_count + i];
        if (!end->is_fenced)
            fc_publish(end, end->done + 1, false);
    }
    for (int32_t i = 0; i < step.move_count; i++)
        make_move(framing, launch, &program->moves[step.first_move + i]);
    fc_sync_block();
    end_step(program, &task, &step);
    if (FC_THREAD == 0)
        shared_task->next++;
}

FC_INLINE void run_thread_block(FcFraming framing, const FcLaunchParameters *launch)
{
    const FcThreadBlock thread_block = launch->program.thread_blocks[FC_BLOCK];
    FcTask *tasks = &launch->program.tasks[thread_block.first_task];
    int32_t task = -1;
    for (int32_t call = 0; call < launch->calls; call++) {
        for (int32_t i = FC_THREAD; i < thread_block.task_count; i += FC_THREADS)
            tasks[i].next = 0;
        fc_sync_block();
        for (int32_t step = 0; step < thread_block.step_count; step++) {
            if (FC_THREAD < FC_WARP_THREADS)
                task = await_task(launch, &thread_block, task);
            if (FC_THREAD == 0)
                *fc_block_word() = task;
            fc_sync_block();
            task = *fc_block_word();
            if (task < 0)
                return;
            do_step(framing, launch, &tasks[task]);
            fc_sync_block();
        }
    }
}

FC_KERNEL fc_kernel_simple(FC_LAUNCH_PARAMETER launch)
{
    run_thread_block(FC_FRAMING_SIMPLE, &launch);
}

FC_KERNEL fc_kernel_ll(FC_LAUNCH_PARAMETER launch)
{
    run_thread_block(FC_FRAMING_LL, &launch);
}

FC_KERNEL fc_kernel_ll128(FC_LAUNCH_PARAMETER launch)
{
    run_thread_block(FC_FRAMING_LL128, &launch);
}
