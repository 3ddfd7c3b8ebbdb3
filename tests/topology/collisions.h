#pragma once

#include <math.h>

enum { TT_MAX_BALLS = 32 };

/* The chance that no bin gets more than `most` when n balls fall into n bins. */
static inline double tt_chance_of_at_most(int n, int most)
{
    /* After each bin: the sum, over ways to place that many balls, of 1 / the bins' factorials. */
    double ways[TT_MAX_BALLS + 1] = {1};
    for (int bin = 0; bin < n; bin++)
        for (int balls = n; balls > 0; balls--)
            for (int here = 1; here <= most && here <= balls; here++)
                ways[balls] += ways[balls - here] / tgamma(here + 1);
    return ways[n] * tgamma(n + 1) / pow(n, n);
}

/* The mean of the fullest bin in several such throws. */
static inline double tt_fullest_bin(int n, int throws)
{
    double mean = 0;
    for (int most = 0; most < n; most++)
        mean += 1 - pow(tt_chance_of_at_most(n, most), throws);
    return mean;
}
