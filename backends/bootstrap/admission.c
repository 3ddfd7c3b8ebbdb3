#include "bootstrap/admission.h"

#include "base/setting.h"
#include "base/util.h"
#include "posix/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_KEY_BYTES = 1024 };

/* An MPI launcher starts the ranks of other hosts in another environment than those of its own.
 * Hydra passes its own on, but for what belongs to the step that it makes. */
typedef enum spread { EVERYWHERE, NOT_BY_OPEN_MPI, NOT_BY_MPI } spread;

static const struct {
    const char *name;
    spread spread;
    bool names_a_run;   /* the rest may be the same in a job's next run */
    const char *beside; /* it counts only with this, since anybody might use its name */
} job_variables[] = {
    {.name = "SLURM_JOB_ID"},
    {.name = "SLURM_RESTART_COUNT"},
    {.name = "SLURM_STEP_ID", NOT_BY_MPI, .names_a_run = true},
    {.name = "PBS_JOBID", NOT_BY_OPEN_MPI},
    {.name = "LSB_JOBID", NOT_BY_OPEN_MPI},
    {.name = "FLUX_JOB_ID", NOT_BY_OPEN_MPI},
    {.name = "JOB_ID", NOT_BY_OPEN_MPI, .beside = "SGE_ROOT"},
    {.name = "PMIX_NAMESPACE", .names_a_run = true},
    {.name = "PMI_JOBID", NOT_BY_MPI},
    {.name = "TORCHELASTIC_RUN_ID"},
    {.name = "MASTER_PORT"},
    {.name = "PADDLE_JOB_ID"},
    {.name = "PADDLE_TRAINER_ENDPOINTS"},
    {.name = "MS_SCHED_HOST"},
    {.name = "MS_SCHED_PORT"},
};

static bool is_on_all_ranks(spread how)
{
    if (tt_setting("OMPI_COMM_WORLD_RANK"))
        return how == EVERYWHERE;
    return how != NOT_BY_MPI || !tt_setting("MPI_LOCALRANKID");
}

/* A step that is one shell or script may start any number of runs. */
static bool is_in_a_shells_step(void)
{
    const char *tasks = tt_setting("SLURM_STEP_NUM_TASKS");
    return tt_setting("SLURM_PTY_PORT") || (tasks && strcmp(tasks, "1") == 0);
}

static void name_job(tt_admission *admission)
{
    const char *given = tt_setting("TUTTI_JOB");
    admission->job = tt_hash(TT_HASH_SEED, given ? given : "", given ? strlen(given) : 0);
    admission->anonymous = !given;
    for (size_t i = 0; !given && i < TT_LENGTH(job_variables); i++) {
        const char *name = job_variables[i].name, *text = tt_setting(name);
        const char *beside = job_variables[i].beside;
        if (!text || !is_on_all_ranks(job_variables[i].spread) || (beside && !tt_setting(beside)))
            continue;
        admission->job =
            tt_hash(tt_hash(admission->job, name, strlen(name)), text, strlen(text) + 1);
        admission->anonymous &= !job_variables[i].names_a_run || is_in_a_shells_step();
    }
}

static bool is_private(int file)
{
    struct stat facts;
    return fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid() &&
           !(facts.st_mode & (S_IRWXG | S_IRWXO));
}

/* The file appears whole or not at all, and the first to link it wins, also over NFS. */
static void make_key(const char *path)
{
    char draft[sizeof((tt_admission *)0)->key_file + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    bool whole = is_private(file) &&
                 dprintf(file, "%016" PRIx64 "%016" PRIx64 "\n", tt_random(), tt_random()) == 33 &&
                 fsync(file) == 0;
    if (close(file) == 0 && whole)
        (void)!link(draft, path);
    unlink(draft);
}

/* TUTTI_ERR_SYSTEM: it is not there and cannot be made. Its first line counts. */
static tutti_status read_key(const char *path, char *key, tt_error *error)
{
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK, file = open(path, flags);
    if (file < 0 && errno == ENOENT) {
        make_key(path);
        file = open(path, flags);
    }
    if (file < 0)
        return tt_fail_errno(error, "cannot read or make the key file %s", path);
    bool safe = is_private(file);
    ssize_t bytes = safe ? read(file, key, MOST_KEY_BYTES) : 0;
    close(file);
    key[TT_MAX(bytes, 0)] = '\0';
    key[strcspn(key, "\r\n")] = '\0';
    if (*key)
        return TUTTI_OK;
    return tt_fail(error, TUTTI_ERR_ARGUMENT, "the key file %s %s; delete it, or set TUTTI_SECRET",
                   path, safe ? "is empty" : "is not for this user alone, as `chmod 600` makes it");
}

/* Without a home to write in, ranks of one host still agree. There another user may have taken the
 * name, so any fault passes on to the next place. */
static tutti_status find_key(tt_admission *admission, char *key, tt_error *error)
{
    static const char *const folders[] = {"/tmp", "/dev/shm"};
    char *path = admission->key_file;
    const char *home = getenv("HOME");
    int capacity = sizeof admission->key_file;
    tutti_status status = TUTTI_ERR_SYSTEM;
    if (home && *home == '/' &&
        snprintf(path, (size_t)capacity, "%s/.tutti-key", home) < capacity &&
        (status = read_key(path, key, error)) != TUTTI_ERR_SYSTEM)
        return status;
    for (size_t i = 0; i < TT_LENGTH(folders) && status != TUTTI_OK; i++) {
        snprintf(path, (size_t)capacity, "%s/.tutti-key-%u", folders[i], (unsigned)geteuid());
        status = read_key(path, key, error);
    }
    if (status == TUTTI_ERR_SYSTEM)
        tt_append(error->text, sizeof error->text, ", nor one in $HOME; set TUTTI_SECRET");
    return status;
}

tutti_status tt_admission_read(tt_admission *admission, const char *handed, tt_error *error)
{
    *admission = (tt_admission){0};
    if (!handed)
        name_job(admission);
    char key[MOST_KEY_BYTES + 1] = "";
    const char *given = tt_setting("TUTTI_SECRET");
    if (!given && !handed)
        TT_TRY(find_key(admission, key, error));
    tt_secret secret = tt_secret_for(0, given && strcmp(given, "none") != 0 ? given : key);
    admission->secret = tt_sign(tt_secret_for(secret, handed ? handed : ""), &admission->job,
                                sizeof admission->job);
    return TUTTI_OK;
}
