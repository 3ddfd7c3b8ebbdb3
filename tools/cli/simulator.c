#include "cli/simulator.h"

#include "base/error.h"
#include "common/args.h"
#include "common/report.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* It lies beside this program, in any prefix. */
static tutti_status find(char path[PATH_MAX], tt_error *error)
{
#ifdef TT_NO_SIMULATOR
    (void)path;
    return tt_fail(error, TUTTI_ERR_UNSUPPORTED, "this build has no simulator, because %s",
                   TT_NO_SIMULATOR);
#else
    if (!realpath("/proc/self/exe", path))
        return tt_fail_errno(error, "cannot find the simulator from /proc/self/exe");
    *strrchr(path, '/') = '\0';
    tt_append(path, PATH_MAX, "/tutti-sim");
    if (access(path, X_OK) != 0)
        return tt_fail_errno(error, "the simulator is missing: %s", path);
    return TUTTI_OK;
#endif
}

bool tt_has_simulator(void)
{
    char path[PATH_MAX];
    return find(path, &(tt_error){0}) == TUTTI_OK;
}

int tt_exec_simulator(int argc, char **argv)
{
    char path[PATH_MAX];
    tt_error error;
    if (find(path, &error) != TUTTI_OK) {
        tt_complain("%s", error.text);
        return TT_EXIT_MISSING;
    }
    char **words = calloc((size_t)argc + 2, sizeof *words);
    if (words) {
        words[0] = path;
        memcpy(words + 1, argv, (size_t)argc * sizeof *words);
        execv(path, words);
    }
    tt_complain("cannot start %s: %s", path, strerror(errno));
    free(words);
    return EXIT_FAILURE;
}
