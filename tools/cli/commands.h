/* The subcommands of `tutti`. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

int tt_command_calibrate(int argc, char **argv);
int tt_command_info(int argc, char **argv);
int tt_command_plan(int argc, char **argv);
int tt_command_run(int argc, char **argv);
int tt_command_schedule(int argc, char **argv);
int tt_command_sim(int argc, char **argv);
int tt_command_synth(int argc, char **argv);
int tt_command_topo(int argc, char **argv);
int tt_command_verify(int argc, char **argv);
