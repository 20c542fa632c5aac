#include "storage/lmdb/internal.h"

#include "base/log.h"

#include <signal.h>
#include <unistd.h>

/* Leaves the advice room in an error. */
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

/* A read of the map faults if the file was cut short, the disk cannot read a sector, or a page
 * points past the end. A signal handler has no argument, hence the one global: the process has one
 * store with a name, and in a test the first is watched. */
static struct {
    _Atomic(const struct db *) db;
    struct error message;
    struct sigaction before_bus, before_segv;
} watched;

static void on_fault(int signal, siginfo_t *info, UNUSED void *context)
{
    const struct db *db = atomic_load(&watched.db);
    if (db && (uintptr_t)info->si_addr - (uintptr_t)db->map < db->map_size) {
        UNUSED ssize_t ignored =
            write(STDERR_FILENO, watched.message.message, strlen(watched.message.message));
        _exit(EXIT_FAILURE);
    }
    sigaction(signal, signal == SIGBUS ? &watched.before_bus : &watched.before_segv, NULL);
    /* A real fault comes again by itself, with its address. */
    if (info->si_code <= 0)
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
    error_format(&watched.message, ERR_STORAGE,
                 "FATAL %s is damaged. It is cut short, has a bad page, or the disk cannot read "
                 "it. " RECOVERY_ADVICE "\n",
                 db->path);
    atomic_store(&watched.db, db);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGBUS, &action, &watched.before_bus);
    sigaction(SIGSEGV, &action, &watched.before_segv);
}

void fault_unwatch(struct db *db)
{
    if (atomic_load(&watched.db) != db)
        return;
    sigaction(SIGBUS, &watched.before_bus, NULL);
    sigaction(SIGSEGV, &watched.before_segv, NULL);
    atomic_store(&watched.db, NULL);
}
