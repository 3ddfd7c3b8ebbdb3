/* One job of the chaos run: ranks that work and shrink, and a saboteur that injects a few faults.
 */
#pragma once

#include "support/ranks.h"

enum { MAX_RANKS = 7, MAX_FAULTS = 3, MAX_GENERATIONS = 1000, HOSTS = 4 };

typedef enum fault_kind { KILL, STOP, CUT, ABORT, MISMATCH, FAULT_KINDS } fault_kind;

typedef struct fault {
    fault_kind kind;
    int rank;
    double delay;     /* after the moment that it waits for */
    bool hits_shrink; /* that moment is when a rank begins to shrink */
} fault;

typedef struct episode {
    uint64_t seed;
    int nranks, nfaults;
    const char *transport;
    fault faults[MAX_FAULTS];
    double outage; /* how long stops and cuts last */
    bool hits_init, nonblocking, has_cut;
    bool resets;  /* its cuts are firewalls that answer with resets */
    bool polls;   /* the ranks make no call until tutti_comm_query reports a failure */
    bool patient; /* no fault needs the timeout, which is then longer than the job may take */
} episode;

#define SHORT_TIMEOUT 1.0

episode episode_draw(uint64_t seed, bool may_cut);
void episode_describe(const episode *e, char *text, size_t capacity);
extern const char *const fault_names[FAULT_KINDS];

/* A set of ranks has a bit for each, by its number in the first communicator. */
typedef struct rank_state {
    _Atomic bool joined, left, must_abort, must_differ;
    _Atomic unsigned members, generation, steps;
    _Atomic double failed_at, shrunk_at; /* the first of each */
} rank_state;

/* What the processes of an episode share. */
typedef struct stage {
    episode plan;
    rank_state ranks[MAX_RANKS];
    _Atomic unsigned killed, children[MAX_GENERATIONS];
    _Atomic int shrinks;
    _Atomic bool calm, over;
    _Atomic bool healed;                    /* all stops and cuts are over */
    _Atomic double struck_at;               /* of the first fault */
    _Atomic int during_init, during_shrink; /* faults that came then */
    _Atomic int shrinking;                  /* ranks that are now */
} stage;

/* The job's last rank is the saboteur, and its argument the stage. */
void worker_run(tt_rank *self, stage *s);
void saboteur_run(stage *s);
