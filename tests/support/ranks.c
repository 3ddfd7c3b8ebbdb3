#include "support/ranks.h"

#include "support/hosts.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

/* LLVM, in PoCL, swaps a thread's signal stack for one that the sanitizer then cannot unmap.
 * Its guess at where a loaded library keeps thread-locals, as UCX does, can crash the leak check.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "use_sigaltstack=0:intercept_tls_get_addr=0";
}

/* OpenCL drivers and their compilers keep much until the process ends. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:liboclgrind\n";
}
#endif

#define TIMEOUT_SECONDS 60.0
#define DEADLINE_SECONDS 120.0
#define POLL_SECONDS 5e-4

enum { MAX_AGREEMENTS = 1 << 16, DOING_BYTES = 400 };

const char *const tt_job_transports[] = {"shm", "tcp", "mixed", NULL};

/* What the processes of a job share. */
typedef struct board {
    _Atomic bool has_id, failing, failed;
    _Atomic int arrivals, signals;
    _Atomic pid_t processes[TT_JOB_MAX_RANKS];
    tutti_id id, new_id;
    char failure[1500];
    char doing[TT_JOB_MAX_RANKS][DOING_BYTES];
    _Atomic uint64_t agreed[MAX_AGREEMENTS];
} board;

static board *shared;
static tt_body *running;
static _Thread_local int own_rank = -1; /* stays so on threads that a body starts */

double tt_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void tt_sleep(double seconds)
{
    time_t whole = (time_t)seconds;
    struct timespec left = {whole, (long)((seconds - (double)whole) * 1e9)};
    while (nanosleep(&left, &left) != 0) {
    }
}

void *tt_shared(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

/* A bound socket keeps the port from being handed out, yet lets the library listen there. */
tt_port tt_port_reserve(const char *host)
{
    tt_port port = {.socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (port.socket < 0 || bind(port.socket, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(port.socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        setsockopt(port.socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0)
        abort();
    port.number = ntohs(address.sin_port);
    snprintf(port.endpoint, sizeof port.endpoint, "%s:%d", host, port.number);
    return port;
}

void tt_doing(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (own_rank >= 0)
        vsnprintf(shared->doing[own_rank], DOING_BYTES, format, arguments);
    va_end(arguments);
}

void tt_job_fail(const char *file, int line, const char *format, ...)
{
    char text[900];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!atomic_exchange(&shared->failing, true)) {
        snprintf(shared->failure, sizeof shared->failure, "%s:%d: rank %d [%s]: %s", file, line,
                 own_rank, own_rank >= 0 ? shared->doing[own_rank] : "", text);
        shared->failed = true;
    }
    /* Exiting would make the peers fail too. */
    for (;;)
        pause();
}

void tt_check_problem(const char *file, int line, const char *problem)
{
    if (problem)
        tt_job_fail(file, line, "%s", problem);
}

void tt_check_status(const char *file, int line, tutti_status status, tutti_status expected,
                     const char *const *words)
{
    const char *text = tutti_last_error(NULL);
    if (status != expected)
        tt_job_fail(file, line, "status %d, not %d (last error: %s)", status, expected, text);
    for (; *words; words++)
        if (!strstr(text, *words))
            tt_job_fail(file, line, "\"%s\" is not in the error: %s", *words, text);
}

void tt_meet(tt_rank *self)
{
    int all = (int)++self->meetings * self->nranks;
    shared->arrivals += self->driven;
    while (shared->arrivals < all)
        tt_sleep(POLL_SECONDS);
}

void tt_signal(void)
{
    shared->signals++;
}

void tt_await_signals(int count)
{
    while (shared->signals < count)
        tt_sleep(POLL_SECONDS);
}

bool tt_agree(tt_rank *self, uint64_t value)
{
    TT_CHECK(self->agreements < MAX_AGREEMENTS);
    uint64_t first = 0, mine = value << 1 | 1;
    return atomic_compare_exchange_strong_explicit(&shared->agreed[self->agreements++], &first,
                                                   mine, memory_order_relaxed,
                                                   memory_order_relaxed) ||
           first == mine;
}

pid_t tt_process_of(int rank)
{
    while (!shared->processes[rank])
        tt_sleep(POLL_SECONDS);
    return shared->processes[rank];
}

void tt_stop(int rank)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", tt_process_of(rank));
    TT_CHECK(kill(tt_process_of(rank), SIGSTOP) == 0);
    for (char state = 0; state != 'T'; tt_sleep(POLL_SECONDS)) {
        FILE *file = fopen(path, "r");
        TT_CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
        fclose(file);
    }
}

static void *die(void *seconds)
{
    tt_sleep(*(double *)seconds);
    kill(getpid(), SIGKILL);
    return NULL;
}

void tt_die_after(double seconds)
{
    static double delay;
    delay = seconds;
    TT_CHECK(pthread_create(&(pthread_t){0}, NULL, die, &delay) == 0);
}

static void *nap_and_abort(void *comm)
{
    tt_sleep(0.05);
    TT_OK(tutti_comm_abort(comm));
    return NULL;
}

pthread_t tt_abort_shortly(tutti_comm *comm)
{
    pthread_t thread;
    TT_CHECK(pthread_create(&thread, NULL, nap_and_abort, comm) == 0);
    return thread;
}

void tt_set_number(const char *variable, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    TT_CHECK(setenv(variable, text, 1) == 0);
}

void tt_init_by_id(tt_rank *self)
{
    TT_OK(tutti_comm_init(&self->comm, &self->id, self->nranks, self->rank, &self->config));
}

tutti_id tt_share_new_id(tt_rank *self)
{
    if (self->rank == 0)
        TT_OK(tutti_id_create(&shared->new_id));
    tt_meet(self);
    tutti_id id = shared->new_id;
    tt_meet(self);
    return id;
}

void tt_check_allreduce(tutti_comm *comm, size_t count)
{
    uint32_t rank = (uint32_t)tutti_comm_rank(comm), n = (uint32_t)tutti_comm_size(comm);
    uint32_t *values = malloc(count * sizeof *values);
    TT_CHECK(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (uint32_t)(i + 1) * (rank + 1);
    TT_OK(tutti_allreduce(values, values, count, TUTTI_UINT32, TUTTI_SUM, comm, NULL));
    for (size_t i = 0; i < count; i++)
        TT_CHECKF(values[i] == (uint32_t)(i + 1) * (n * (n + 1) / 2), "element %zu is wrong", i);
    free(values);
}

/* A device that has no adapter works on host memory. */
static void open_device(tt_rank *r)
{
    const char *list = r->job->device, *name = list;
    for (int i = 0; list && i < r->rank; i++)
        name = strchr(name, ',') ? strchr(name, ',') + 1 : list;
    if (list) {
        snprintf(r->device, sizeof r->device, "%.*s", (int)strcspn(name, ","), name);
        r->config.device = r->device;
    }
    const tt_adapter *adapter = tt_adapter_find(r->device);
    adapter = adapter ? adapter : &tt_host_adapter;
    TT_NO_PROBLEM(adapter->open(&r->session, &r->config, r->rank));
    if (r->job->holds)
        r->config.on_failure = NULL;
}

static void *run_thread(void *argument)
{
    tt_rank *self = argument, *end = self + self->driven;
    own_rank = self->rank;
    for (tt_rank *r = self; r < end; r++)
        open_device(r);
    if (!self->job->unjoined && self->driven == 1) {
        tt_init_by_id(self);
    } else if (!self->job->unjoined) {
        TT_OK(tutti_group_start());
        for (tt_rank *r = self; r < end; r++)
            TT_OK(tutti_comm_init(&r->comm, &r->id, r->nranks, r->rank, &r->config));
        TT_OK(tutti_group_end());
    }
    running(self);
    for (tt_rank *r = self; r < end; r++)
        TT_OK(tutti_comm_destroy(r->comm));
    for (tt_rank *r = self; r < end; r++)
        r->session->adapter->close(r->session);
    return NULL;
}

static void reset_environment(void)
{
    static const char *const names[] = {
        "TUTTI_RANK",      "TUTTI_NRANKS",     "TUTTI_COMM_ID",        "TUTTI_REPRODUCIBLE",
        "TUTTI_TRANSPORT", "TUTTI_ALGORITHM",  "TUTTI_TIMEOUT",        "RANK",
        "PMI_RANK",        "SLURM_PROCID",     "OMPI_COMM_WORLD_RANK", "TUTTI_DEVICE",
        "TUTTI_JOB",       "TUTTI_PORT_RANGE", "TUTTI_ON_FAILURE"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unsetenv(names[i]);
    setenv("TUTTI_SOCKET_IFNAME", "=lo", 1);
    setenv("TUTTI_SECRET", "so that no key file is made", 1);
}

static tt_rank describe_rank(const tt_job *job, int rank)
{
    tt_rank r = {.job = job, .rank = rank, .nranks = job->nranks, .id = shared->id};
    r.driven = job->layout == TT_ONE_THREAD ? job->nranks - rank : 1;
    r.config = (tutti_config)TUTTI_CONFIG_INIT;
    r.config.algorithm = job->algorithm;
    r.config.reproducible = job->reproducible;
    r.config.timeout = job->timeout > 0 ? job->timeout : TIMEOUT_SECONDS;
    r.config.transport = job->transport;
    if (job->transport && strcmp(job->transport, "mixed") == 0)
        r.config.transport = rank % 3 == 1 ? "tcp" : NULL;
    return r;
}

__attribute__((noreturn)) static void run_process(const tt_job *job, int first, int end)
{
    reset_environment();
    bool lends = first / (end - first) % 2 == 0;
    setenv("TUTTI_ZERO_COPY", job->zero_copy ? job->zero_copy : lends ? "always" : "auto", 1);
    TT_CHECK(tt_hosts_place(first, job->nranks));
    if (first == 0) {
        TT_OK(tutti_id_create(&shared->id));
        shared->has_id = true;
    }
    while (!shared->has_id)
        tt_sleep(POLL_SECONDS);
    tt_rank ranks[TT_JOB_MAX_RANKS];
    pthread_t threads[TT_JOB_MAX_RANKS];
    for (int rank = first; rank < end; rank++) {
        ranks[rank] = describe_rank(job, rank);
        shared->processes[rank] = getpid();
    }
    int threaded = job->layout == TT_ONE_THREAD ? first : end;
    for (int rank = first + 1; rank < threaded; rank++)
        TT_CHECK(pthread_create(&threads[rank], NULL, run_thread, &ranks[rank]) == 0);
    run_thread(&ranks[first]);
    for (int rank = first + 1; rank < threaded; rank++)
        pthread_join(threads[rank], NULL);
#ifdef __SANITIZE_ADDRESS__
    TT_CHECKF(!__lsan_do_recoverable_leak_check(), "memory leaked");
#endif
    _exit(0);
}

/* Reaps the processes that have ended. Returns how many of the others must still end. */
static int reap(const tt_job *job, pid_t *processes, int count, char *failure, size_t capacity)
{
    int awaited = 0;
    for (int p = 0; p < count; p++) {
        bool victim = job->victims >> p & 1;
        int status;
        if (processes[p] > 0 && waitpid(processes[p], &status, WNOHANG) == processes[p]) {
            processes[p] = 0;
            bool killed = WIFSIGNALED(status);
            if (status != 0 && !(victim && killed && WTERMSIG(status) == SIGKILL))
                snprintf(failure, capacity, "process %d ended with %s %d", p,
                         killed ? "signal" : "status",
                         killed ? WTERMSIG(status) : WEXITSTATUS(status));
        }
        awaited += processes[p] > 0 && !victim;
    }
    return awaited;
}

static void supervise(const tt_job *job, char *failure, size_t capacity)
{
    int each = job->layout == TT_PROCESSES ? 1 : job->layout == TT_THREAD_PAIRS ? 2 : job->nranks;
    pid_t processes[TT_JOB_MAX_RANKS];
    int count = 0;
    fflush(NULL);
    for (int first = 0; first < job->nranks; first += each, count++) {
        pid_t parent = getpid();
        if ((processes[count] = fork()) == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != parent) /* it died before that took effect */
                _exit(EXIT_FAILURE);
            run_process(job, first, first + each < job->nranks ? first + each : job->nranks);
        }
        if (processes[count] < 0)
            snprintf(failure, capacity, "cannot fork");
    }
    double deadline = tt_seconds() + (job->deadline > 0 ? job->deadline : DEADLINE_SECONDS);
    while (reap(job, processes, count, failure, capacity) > 0 && !*failure && !shared->failed) {
        tt_sleep(2 * POLL_SECONDS);
        if (tt_seconds() > deadline)
            snprintf(failure, capacity, "the deadline passed");
    }
    for (int p = 0; p < count; p++)
        if (processes[p] > 0 && kill(processes[p], SIGKILL) == 0)
            waitpid(processes[p], NULL, 0);
}

const char *tt_job_run(tt_job job, tt_body *body)
{
    static const char *const layouts[] = {"processes", "threads", "thread pairs", "one thread"};
    static char report[2500];
    if (job.nranks < 1 || job.nranks > TT_JOB_MAX_RANKS)
        return "the job's rank count is out of range";
    shared = tt_shared(sizeof *shared);
    running = body;
    char failure[100] = "";
    supervise(&job, failure, sizeof failure);
    bool failed = *failure || shared->failed, explained = !*failure;
    snprintf(report, sizeof report, "%d ranks as %s, transport %s, algorithm %s: %s%s%s",
             job.nranks, layouts[job.layout], job.transport ? job.transport : "default",
             job.algorithm ? job.algorithm : "default", explained ? shared->failure : failure,
             explained ? "" : "; rank 0 was at: ", explained ? "" : shared->doing[0]);
    munmap(shared, sizeof *shared);
    return failed ? report : NULL;
}

static void do_nothing(tt_rank *self)
{
    (void)self;
}

const char *tt_job_obstacle(tt_job job)
{
    return tt_job_run(job, do_nothing);
}
