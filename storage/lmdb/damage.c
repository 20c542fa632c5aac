#include "storage/lmdb/internal.h"

#include "base/log.h"

#include <signal.h>
#include <unistd.h>

/* A cause of this length leaves room in an error for the advice. */
#define LONGEST_CAUSE 500

enum err damage_error(const char *path, const char *cause, struct error *error)
{
    struct error whole;
    error_format(&whole, ERR_STORAGE, "%s is damaged. %.*s. " RECOVERY_ADVICE, path, LONGEST_CAUSE,
                 cause);
    *error = whole;
    return ERR_STORAGE;
}

void damage_stop(const char *path, const char *cause)
{
    struct error error;
    damage_error(path, cause, &error);
    log_fatal("%s", error.message);
}

/* A read of the map faults if the file was cut short, or the disk cannot read a sector. And a page
 * that goes bad after it was checked can make LMDB crash anywhere.
 * A signal handler has no argument, hence the one global: the process has one store with a name,
 * and in a test the first is watched. */
static const int crashes[] = {SIGBUS, SIGSEGV, SIGABRT};

static struct {
    _Atomic(const struct db *) db;
    struct error in_map, elsewhere;
    struct sigaction before[LENGTH(crashes)];
} watched;

static void say(const struct error *error)
{
    UNUSED ssize_t ignored = write(STDERR_FILENO, error->message, strlen(error->message));
}

static void restore_handlers(void)
{
    for (size_t i = 0; i < LENGTH(crashes); i++)
        sigaction(crashes[i], &watched.before[i], NULL);
}

static void on_crash(int signal, siginfo_t *info, UNUSED void *context)
{
    const struct db *db = atomic_load(&watched.db);
    bool fault = info->si_code > 0;
    if (db && fault && (uintptr_t)info->si_addr - (uintptr_t)db->map < db->map_size) {
        say(&watched.in_map);
        _exit(EXIT_FAILURE);
    }
    say(&watched.elsewhere);
    restore_handlers();
    /* A fault comes again by itself, with its address. */
    if (!fault)
        raise(signal);
}

static void on_assertion(MDB_env *env, const char *message)
{
    const struct db *db = mdb_env_get_userctx(env);
    damage_stop(db->path, message);
}

void fault_watch(struct db *db)
{
    mdb_env_set_userctx(db->env, db);
    mdb_env_set_assert(db->env, on_assertion);
    if (atomic_load(&watched.db))
        return;
    error_format(&watched.in_map, ERR_STORAGE,
                 "FATAL %s is damaged. It is cut short, has a bad page, or the disk cannot read "
                 "it. " RECOVERY_ADVICE "\n",
                 db->path);
    error_format(&watched.elsewhere, ERR_STORAGE,
                 "FATAL Geminga has crashed. That is a bug, unless %s is damaged. " RECOVERY_ADVICE
                 "\n",
                 db->path);
    atomic_store(&watched.db, db);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < LENGTH(crashes); i++)
        sigaction(crashes[i], &action, &watched.before[i]);
}

void fault_unwatch(struct db *db)
{
    if (atomic_load(&watched.db) != db)
        return;
    restore_handlers();
    atomic_store(&watched.db, NULL);
}
