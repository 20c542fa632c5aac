/* torture TRIAL FIRST-SEED COUNT. The count is of seeds, and for `power` of points. */
#include "tests/torture/trial.h"

#include "broker/metadata/repair.h"
#include "storage/lmdb/folder.h"

#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_CHILD_S 120

/* Not the code with which a broker stops. */
#define EXIT_BROKEN 3

static struct {
    char *folder;
    bool is_child;
    char description[256];
    void (*on_death)(void *context, const char *message);
    void *context;
    struct complaints complaints;
    struct error last_complaint, first_finding;
} trial;

void trial_describe(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial.description, sizeof(trial.description), format, arguments);
    va_end(arguments);
}

void trial_on_death(void (*handler)(void *context, const char *message), void *context)
{
    trial.on_death = handler;
    trial.context = context;
}

struct complaints *trial_complaints(void)
{
    return &trial.complaints;
}

bool trial_names_store(const char *message)
{
    return strstr(message, "geminga.mdb") || strstr(message, "geminga.journal");
}

static _Noreturn void die(const char *place, const char *message)
{
    void (*handler)(void *, const char *) = trial.on_death;
    trial.on_death = NULL;
    disk_freeze();
    if (handler)
        handler(trial.context, message);
    fprintf(stderr, "FAILED at %s\n  %s:%s\n", trial.description, place, message);
    if (trial.first_finding.code)
        fprintf(stderr, "  The check had found: %s\n", trial.first_finding.message);
    if (trial.last_complaint.code)
        fprintf(stderr, "  The broker had logged: %s\n", trial.last_complaint.message);
    _exit(EXIT_BROKEN);
}

void assertion_failed(const char *file, int line, const char *condition, const char *format, ...)
{
    char message[4 * KIB];
    FORMAT_INTO(message, format);
    die(text_short("%s:%d", basename(file), line).text, message[1] ? message : condition);
}

/* The linker puts these in the place of base/log.h's. */

void __wrap_log_line(const char *level, const char *format, ...) PRINTF(2, 3);

void __wrap_log_line(const char *level, const char *format, ...)
{
    char message[4 * KIB];
    FORMAT_INTO(message, format);
    if (text_equal(level, "FATAL") || text_after(message, "Broken invariant"))
        die("The broker has stopped", message);
    if (text_equal(level, "INFO"))
        return;
    error_format(&trial.last_complaint, ERR_STORAGE, "%s", message);
    trial.complaints.advised |= trial_names_store(message) && strstr(message, "store salvage");
    trial.complaints.undone |= strstr(message, " is undone") != NULL;
}

static int remove_one(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                      UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_all(const char *folder)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

char *trial_folder(const char *name)
{
    char *folder = text_format("%s/%s", trial.folder, name);
    remove_all(folder);
    cr_assert(mkdir(folder, 0777) == 0);
    return folder;
}

/* Moves each file of a folder or, without `to`, removes it. */
static void clear_out(const char *folder, const char *to)
{
    DIR *listing = opendir(folder);
    cr_assert(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        SCRATCH_TEXT(path) = text_format("%s/%s", folder, entry->d_name);
        SCRATCH_TEXT(target) = text_format("%s/%s", to ?: "", entry->d_name);
        if (*entry->d_name != '.' && to)
            cr_assert(rename(path, target) == 0);
        else if (*entry->d_name != '.')
            remove_all(path);
    }
    closedir(listing);
}

void trial_move_files(const char *from, const char *to)
{
    clear_out(to, NULL);
    clear_out(from, to);
}

/* A child may end in the middle of a simulator. So each leaves a link to its folder, by which the
 * parent removes it. */
void trial_remove_after_fork(const char *folder)
{
    char *link = text_format("%s/left-%s", trial.folder, basename(folder));
    cr_assert(!trial.is_child || symlink(folder, link) == 0);
    free(link);
}

static void remove_leftovers(void)
{
    glob_t links;
    char *pattern = text_format("%s/left-*", trial.folder);
    size_t count = glob(pattern, GLOB_NOSORT, NULL, &links) == 0 ? links.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        char *folder = realpath(links.gl_pathv[i], NULL);
        if (folder)
            remove_all(folder);
        free(folder);
        unlink(links.gl_pathv[i]);
    }
    globfree(&links);
    free(pattern);
}

int trial_fork(int (*body)(void *context), void *context)
{
    fflush(stdout);
    pid_t child = fork();
    cr_assert(child >= 0);
    if (child == 0) {
        trial.is_child = true;
        alarm(LONGEST_CHILD_S);
        _exit(body(context));
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child);
    remove_leftovers();
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void *trial_shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED);
    return memory;
}

static void keep_first(void *context, const char *what)
{
    struct error *first = context;
    if (!first->code) {
        error_format(first, ERR_STORAGE, "%s", what);
        trial.first_finding = *first;
    }
}

int64_t trial_inspection(const char *folder, enum inspection_copy copy, const char *to,
                         struct error *first)
{
    struct error unwanted;
    struct inspection *inspection;
    first = first ? first : &unwanted;
    *first = (struct error){0};
    if (inspection_open(folder, false, &(struct inspection_listener){keep_first, NULL, first},
                        &inspection, first) != OK)
        return -1;
    metadata_repair(inspection);
    int64_t findings =
        inspection_finish(inspection, copy, to, first) == OK ? inspection->findings : -1;
    inspection_close(inspection);
    return findings;
}

char *trial_outage(enum outage outage, uint64_t seed, bool backs_up)
{
    struct error finding;
    char *folder = trial_folder("outage");
    disk_rebuild(folder, outage, seed);
    if (!folder_has_store(folder))
        return folder;
    SCRATCH_TEXT(backup) = backs_up ? trial_folder("backup") : NULL;
    /* Only a header that failed to be written may be remarked on. */
    cr_assert(trial_inspection(folder, backs_up ? COPY_IF_SOUND : COPY_NOTHING, backup, &finding) ==
                      0 ||
                  (disk_has_failed() && strstr(finding.message, "failed write")),
              "The check finds: %s", finding.message);
    if (backs_up) {
        cr_assert(trial_inspection(backup, COPY_NOTHING, NULL, &finding) == 0, "%s",
                  finding.message);
        SCRATCH_TEXT(from) = folder_store_path(backup);
        SCRATCH_TEXT(to) = folder_store_path(folder);
        cr_assert(rename(from, to) == 0);
    }
    return folder;
}

/* Each broker lives too briefly to repay the clearing of fresh pages, least of all huge ones. */
static void keep_memory(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, GIB);
}

void __wrap_memory_release(void);

void __wrap_memory_release(void)
{
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(int64_t first, int64_t end);
    } trials[] = {
        {"power", trial_power},         {"sabotage", trial_sabotage}, {"failures", trial_failures},
        {"histories", trial_histories}, {"flips", trial_flips},       {"cuts", trial_cuts},
        {"clusters", trial_clusters},   {"stale", trial_stale},       {"trees", trial_trees},
        {"holes", trial_holes},         {"segments", trial_segments},
    };
    int64_t first, seeds;
    for (size_t i = 0; i < LENGTH(trials) && count == 4; i++) {
        if (!text_equal(arguments[1], trials[i].name) || !text_to_int(arguments[2], &first) ||
            !text_to_int(arguments[3], &seeds))
            continue;
        trial.folder = text_format("%s/geminga-torture-XXXXXX",
                                   access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
        cr_assert(mkdtemp(trial.folder));
        keep_memory();
        trials[i].run(first, first + seeds);
        remove_all(trial.folder);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "Usage: torture "
                    "power|sabotage|failures|histories|flips|stale|cuts|trees|holes|clusters|"
                    "segments SEED COUNT\n");
    return 2;
}
