/* A training job that loses a rank, takes in a replacement and goes on at full size.
 *
 * Usage: grow [RANK STEP], to kill that rank in that step. This process stands for a scheduler: it
 * starts the workers, and a new one when the survivors send it an id. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tutti.h>
#include <unistd.h>

enum { RANKS = 4, WEIGHTS = 8, STEPS = 100 };

typedef struct model {
    double weights[WEIGHTS], step;
} model;

static int requests[2]; /* a pipe to the scheduler */

static void check(tutti_status status)
{
    if (status != TUTTI_OK) {
        fprintf(stderr, "%s\n", tutti_last_error(NULL));
        exit(1);
    }
}

/* Fits weight i to i, on this rank's sample. A step that fails changes nothing. */
static tutti_status train_step(model *m, tutti_comm *comm)
{
    unsigned seed = (unsigned)m->step * RANKS + (unsigned)tutti_comm_rank(comm);
    double sample[WEIGHTS], gradient[WEIGHTS], error = 0;
    for (int i = 0; i < WEIGHTS; i++) {
        sample[i] = rand_r(&seed) % 201 / 100.0 - 1;
        error += (m->weights[i] - i) * sample[i];
    }
    for (int i = 0; i < WEIGHTS; i++)
        gradient[i] = error * sample[i];
    tutti_status status =
        tutti_allreduce(gradient, gradient, WEIGHTS, TUTTI_FLOAT64, TUTTI_AVG, comm, NULL);
    for (int i = 0; status == TUTTI_OK && i < WEIGHTS; i++)
        m->weights[i] -= 0.5 * gradient[i];
    m->step += status == TUTTI_OK;
    return status;
}

/* Survivors may be a step apart, and a newcomer has nothing. */
static void agree(model *m, tutti_comm *comm)
{
    check(tutti_broadcast(m, m, sizeof *m, TUTTI_UINT8, 0, comm, NULL));
}

static tutti_comm *replace_the_dead(tutti_comm *failed)
{
    tutti_comm *rest, *whole;
    check(tutti_comm_shrink(failed, &rest));
    tutti_comm_destroy(failed);
    tutti_id id;
    int leads = tutti_comm_rank(rest) == 0;
    if (leads) {
        check(tutti_id_create(&id));
        if (write(requests[1], &id, sizeof id) != sizeof id)
            exit(1);
    }
    check(tutti_comm_grow(rest, leads ? &id : NULL, RANKS, -1, NULL, &whole));
    tutti_comm_destroy(rest);
    return whole;
}

static void work(tutti_comm *comm, int last_step)
{
    model m = {0};
    for (agree(&m, comm); m.step < STEPS;) {
        if (m.step == last_step)
            raise(SIGKILL);
        if (train_step(&m, comm) != TUTTI_OK) {
            fprintf(stderr, "step %g: %s\n", m.step, tutti_last_error(NULL));
            agree(&m, comm = replace_the_dead(comm));
        }
    }
    for (int i = 0; tutti_comm_rank(comm) == 0 && i < WEIGHTS; i++)
        printf("weight %d is %.17g\n", i, m.weights[i]);
    tutti_comm_destroy(comm);
    exit(0);
}

int main(int argc, char **argv)
{
    int victim = argc == 3 ? atoi(argv[1]) : -1, failures = 0;
    tutti_id id;
    tutti_comm *comm;
    check(tutti_id_create(&id));
    if (pipe(requests) != 0)
        return 1;
    for (int rank = 0; rank < RANKS; rank++) {
        if (fork() == 0) {
            check(tutti_comm_init(&comm, &id, RANKS, rank, NULL));
            work(comm, rank == victim ? atoi(argv[2]) : -1);
        }
    }
    close(requests[1]);
    if (read(requests[0], &id, sizeof id) == sizeof id && fork() == 0) {
        check(tutti_comm_grow(NULL, &id, RANKS, RANKS - 1, NULL, &comm));
        work(comm, -1);
    }
    for (int status; wait(&status) > 0;)
        failures += WIFEXITED(status) && WEXITSTATUS(status) != 0;
    return failures > 0;
}
