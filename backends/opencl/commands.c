/* Keeps the private queue's unfinished commands, and turns their events into tickets. */
#include "opencl/internal.h"

#include <string.h>

bool tt_cl_ok(tt_opencl *cl, cl_int code, const char *doing)
{
    if (code != CL_SUCCESS && !cl->base.failure) {
        (void)tt_cl_fail(&cl->failure, code, doing);
        cl->base.failure = &cl->failure;
    }
    return code == CL_SUCCESS;
}

cl_int tt_cl_await(cl_event event)
{
    cl_int code = tt_cl.WaitForEvents(1, &event);
    tt_cl.ReleaseEvent(event);
    return code;
}

void tt_cl_track(tt_opencl *cl, cl_int code, const cl_event *event, const char *doing)
{
    if (!tt_cl_ok(cl, code, doing) || TT_PUSH(cl->commands, (tt_cl_command){*event, false}))
        return;
    tt_cl_ok(cl, CL_OUT_OF_HOST_MEMORY, doing);
    tt_cl_await(*event);
}

tt_ticket tt_cl_submit(tt_opencl *cl)
{
    if (cl->commands.count > 0) {
        cl->commands.items[cl->commands.count - 1].ends_fold = true;
        tt_cl_ok(cl, tt_cl.Flush(cl->queue), "start its commands");
    }
    return cl->base.failure ? UINT64_MAX : cl->completed + cl->commands.count;
}

/* Drops the first `over` commands, and those after them that have ended too. */
static void retire(tt_opencl *cl, size_t over)
{
    tt_cl_command *commands = cl->commands.items;
    size_t count = 0;
    for (; count < cl->commands.count; count++) {
        cl_int state;
        cl_int code = tt_cl.GetEventInfo(commands[count].event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                         sizeof state, &state, NULL);
        state = code == CL_SUCCESS ? state : code;
        if (state > CL_COMPLETE && count >= over)
            break;
        tt_cl_ok(cl, TT_MIN(state, CL_SUCCESS), "run a command");
        tt_cl.ReleaseEvent(commands[count].event);
    }
    cl->commands.count -= count;
    cl->completed += count;
    if (count > 0)
        memmove(commands, commands + count, cl->commands.count * sizeof *commands);
}

bool tt_cl_done(tt_device *device, tt_ticket ticket)
{
    tt_opencl *cl = (tt_opencl *)device;
    if (ticket > cl->completed)
        retire(cl, 0);
    return ticket <= cl->completed && !device->failure;
}

bool tt_cl_wait(tt_device *device)
{
    tt_opencl *cl = (tt_opencl *)device;
    if (cl->commands.count == 0)
        return false;
    size_t last = 0;
    while (!cl->commands.items[last].ends_fold)
        last++;
    cl_int code = tt_cl.WaitForEvents(1, &cl->commands.items[last].event);
    retire(cl, last + 1);
    tt_cl_ok(cl, code, "run a command");
    return true;
}
