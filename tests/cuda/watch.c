#include "watch.h"

#include "support/ranks.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_SECONDS 0.002
#define DYING_SECONDS 2.0

static struct {
    _Atomic double deadline;
    char text[2600];
} * shared;

void renew_deadline(double seconds)
{
    shared->deadline = tt_seconds() + seconds;
}

/* A job's ranks die with it. One that is stuck in the driver may not, so the wait has an end. */
static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    double end = tt_seconds() + DYING_SECONDS;
    while (waitpid(child, NULL, WNOHANG) == 0 && tt_seconds() < end)
        tt_sleep(POLL_SECONDS);
}

const char *watch(const char *(*task)(void), double seconds, double most)
{
    static char outcome[sizeof shared->text];
    if (!shared)
        shared = tt_shared(sizeof *shared);
    double end = tt_seconds() + most;
    renew_deadline(seconds);
    fflush(NULL);
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return "cannot fork";
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) /* it died before that took effect */
            _exit(1);
        const char *text = task();
        snprintf(shared->text, sizeof shared->text, "%s", text ? text : "");
        fflush(NULL);
        _exit(0);
    }
    int status = 0;
    for (; waitpid(child, &status, WNOHANG) == 0; tt_sleep(POLL_SECONDS)) {
        double now = tt_seconds();
        if (now > shared->deadline || now > end) {
            end_child(child);
            return now > end ? "its share of the time ran out" : "it passed its deadline";
        }
    }
    if (WIFSIGNALED(status))
        snprintf(outcome, sizeof outcome, "it ended with signal %d", WTERMSIG(status));
    else if (status != 0)
        snprintf(outcome, sizeof outcome, "it ended with status %d", WEXITSTATUS(status));
    else
        snprintf(outcome, sizeof outcome, "%s", shared->text);
    return *outcome ? outcome : NULL;
}
