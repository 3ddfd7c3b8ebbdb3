/* Runs a subcommand. */
#pragma once

typedef struct tt_command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} tt_command;

/* Runs the one that argv[0] names, and returns the exit status. A NULL name ends `commands`. */
int tt_dispatch(const tt_command *commands, int argc, char **argv);
