#include "cli/dispatch.h"

#include "common/args.h"
#include "common/report.h"

#include <string.h>

int tt_dispatch(const tt_command *commands, int argc, char **argv)
{
    for (const tt_command *command = commands; command->name; command++) {
        if (strcmp(argv[0], command->name) == 0) {
            static char full_name[32];
            snprintf(full_name, sizeof full_name, "tutti %s", command->name);
            tt_program_name = full_name;
            int status = command->main(argc, argv);
            return status == EXIT_SUCCESS && !tt_flush_stdout() ? EXIT_FAILURE : status;
        }
    }
    tt_complain("unknown %s '%s' (try --help)", *argv[0] == '-' ? "option" : "command", argv[0]);
    return TT_EXIT_USAGE;
}
