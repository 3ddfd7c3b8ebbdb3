/* Holds the library's choice against every forced algorithm in simulation, on seeded questions over
 * all shipped machines and kinds of fabric. */
#include "select/drawn.h"
#include "select/regret.h"

#include <math.h>

#define CLOSE 1.05
#define CLOSE_SHARE 0.95
#define WORST 1.10

enum { MOST_RANKS = 288, MOST_CASES = 100000 };

static int compare(const void *a, const void *b)
{
    return TT_COMPARE(*(const double *)a, *(const double *)b);
}

int main(int argc, char **argv)
{
    char *end = "";
    long cases = argc > 1 ? strtol(argv[1], &end, 10) : 300;
    long first = argc > 2 && !*end ? strtol(argv[2], &end, 10) : 0;
    if (argc > 3 || *end || cases < 1 || cases > MOST_CASES) {
        fputs("usage: bench_selection [CASES [FIRST_SEED]]\n", stderr);
        return 2;
    }
    int close = 0, far = 0, estimated = 0;
    double worst = 1;
    static double errors[MOST_CASES];
    size_t nerrors = 0;
    for (long seed = first; seed < first + cases; seed++) {
        tt_drawn d;
        tt_regret r;
        tt_error error;
        if (tt_draw(&d, (uint64_t)seed, MOST_RANKS, 1024 * TT_MIB, &error) != TUTTI_OK ||
            tt_measure_regret(&d.topology, d.request, &r, &error) != TUTTI_OK) {
            fprintf(stderr, "bench_selection: %s: %s\n", d.text, error.text);
            return EXIT_FAILURE;
        }
        tt_sim_result guess;
        d.request.effort = 1e-12;
        if (!r.pick.estimated && tt_simulate(&d.topology, &d.request, &guess, &error) == TUTTI_OK)
            errors[nerrors++] = fabs(guess.seconds / r.pick.seconds - 1);
        double ratio = tt_regret_ratio(&r);
        if (ratio > CLOSE)
            printf("%s takes %.2f times %s: %s\n", r.pick.algorithm->name, ratio,
                   r.best.algorithm->name, d.text);
        fflush(stdout);
        close += ratio <= CLOSE;
        far += ratio > WORST;
        estimated += r.pick.estimated || r.best.estimated;
        worst = TT_MAX(worst, ratio);
        tt_topology_free(&d.topology);
    }
    double share = close / (double)cases;
    printf("Of %ld picks, %.1f%% are within 5%% of the best (target 95%%): %s\n"
           "%d are past 10%%, and the worst takes %.0f%% longer (target 10%%): %s\n"
           "In %d the pick or the best was too large to simulate, and was estimated.\n",
           cases, 100 * share, share >= CLOSE_SHARE ? "met" : "MISSED", far, 100 * (worst - 1),
           worst <= WORST ? "met" : "MISSED", estimated);
    qsort(errors, nerrors, sizeof *errors, compare);
    if (nerrors > 0)
        printf(
            "The estimate of the pick is off by %.1f%% in the median, %.1f%% in nine of ten, and "
            "%.0f%% at most.\n",
            100 * errors[nerrors / 2], 100 * errors[nerrors * 9 / 10], 100 * errors[nerrors - 1]);
    return share >= CLOSE_SHARE && worst <= WORST ? EXIT_SUCCESS : EXIT_FAILURE;
}
