/* The commands that simulate are a program of their own, so that `tutti` starts without SimGrid. */
#pragma once

#include <stdbool.h>

bool tt_has_simulator(void);

/* Becomes that program, for the subcommand in argv[0]. Else it complains and returns a status. */
int tt_exec_simulator(int argc, char **argv);
