/* `tutti schedule`: its command line. */
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/schedule/rounds.h"
#include "common/args.h"
#include "common/report.h"
#include "save/save.h"

static const char usage[] =
    "Usage: tutti schedule show SCHEDULE [OPTION...] [--rank R] [--json]\n"
    "       tutti schedule draw|convert SCHEDULE [OPTION...] [-o FILE]\n\n"
    "show prints the steps round by round, and draw makes an SVG picture of them. convert writes\n"
    "Tutti's schedule file.\n\n" TT_SUBJECT_HELP
    "  --in-place      show or draw that placement of a schedule that has both\n"
    "  --rank R        show only this rank's steps\n"
    "  --json          print JSON instead of text\n"
    "  -o, --output F  write to this file instead of the standard output\n"
    "  -h, --help      print this text\n";

enum { SHOW, DRAW, CONVERT };

typedef struct order {
    int action, rank;
    tt_subject subject;
    const char *output;
    bool in_place, json;
} order;

static bool parse_option(order *o, int option)
{
    switch (option) {
    case 'I':
        return o->in_place = true;
    case 'R':
        return tt_arg_int("--rank", optarg, 0, TT_MAX_RANKS - 1, &o->rank);
    case 'J':
        return o->json = true;
    case 'o':
        return (o->output = optarg);
    default:
        return tt_subject_option(&o->subject, option);
    }
}

static bool parse_command_line(order *o, int argc, char **argv)
{
    static const char *const actions[] = {"show", "draw", "convert"};
    static const struct option options[] = {TT_SUBJECT_OPTIONS,
                                            {"in-place", no_argument, NULL, 'I'},
                                            {"rank", required_argument, NULL, 'R'},
                                            {"json", no_argument, NULL, 'J'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    for (int option; (option = tt_arg_next_or_help(argc, argv, ":ho:", options, usage)) != -1;)
        if (!parse_option(o, option))
            return false;
    if (optind == argc)
        return tt_complain("show, draw or convert is missing (try --help)");
    if (!tt_arg_choice("the action", argv[optind], actions, TT_LENGTH(actions), &o->action))
        return false;
    const char *stray = o->action == SHOW                     ? (o->output ? "-o" : NULL)
                        : o->json                             ? "--json"
                        : o->rank >= 0                        ? "--rank"
                        : o->action == CONVERT && o->in_place ? "--in-place"
                                                              : NULL;
    if (stray)
        return tt_complain("%s takes no %s", argv[optind], stray);
    return tt_subject_operand(&o->subject, argc - optind - 1, argv + optind + 1);
}

static bool render(FILE *file, const void *context)
{
    const order *o = context;
    const tt_subject *s = &o->subject;
    tt_error error;
    if (o->action == CONVERT)
        return tt_algorithm_save(s->algorithm, s->request, NULL, file, &error) == TUTTI_OK ||
               tt_complain("%s", error.text);
    const tt_schedule *ranks =
        o->in_place ? s->ensemble.placements[1] : tt_ensemble_first(&s->ensemble);
    if (!ranks)
        return tt_complain("%s runs only out of place", s->name);
    if (o->rank >= ranks->nranks)
        return tt_complain("--rank: %d is out of range for %d ranks", o->rank, ranks->nranks);
    tt_rounds rounds;
    bool done =
        tt_rounds_list(&rounds, s, ranks) && (o->action == DRAW ? tt_rounds_draw(file, &rounds)
                                              : o->json ? tt_rounds_print_json(&rounds, o->rank)
                                                        : tt_rounds_print(file, &rounds, o->rank));
    free(rounds.moments);
    return done;
}

int tt_command_schedule(int argc, char **argv)
{
    order o = {.rank = -1};
    if (!parse_command_line(&o, argc, argv))
        return TT_EXIT_USAGE;
    tt_error error;
    bool done = tt_subject_prove(&o.subject, &error) == TUTTI_OK
                    ? tt_write_out(o.output, render, &o)
                    : tt_complain("%s", error.text);
    tt_subject_free(&o.subject);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
