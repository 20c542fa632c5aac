#include "cli/store/store.h"

#include "broker/metadata/repair.h"

#include <sys/stat.h>
#include <time.h>

#define PROGRESS_EVERY_S 2
#define STAT_BLOCK 512

/* Something was lost or rebuilt, but the new store is there. */
#define EXIT_SALVAGED 3

struct verb {
    const char *path, *usage;
    enum inspection_copy copy;
    bool in_place;
};

struct call {
    char *data_dir, *to;
    time_t spoke_s;
    int64_t disk_use; /* at the start */
};

#define FLAG(flag, field) \
    .name = (flag), .type = OPTION_TEXT, .offset = offsetof(struct call, field)

/* clang-format off */
static const struct option copying_flags[] = {
    {FLAG("--to", to),
     .summary = "The folder for the new store. It is created if need be, and must have no store"},
    {FLAG("--data-dir", data_dir), .initial = "data", .summary = "The broker's data folder"},
    {0},
};
/* clang-format on */

static void on_finding(UNUSED void *context, const char *what)
{
    /* Clients choose names, and a name must not forge a line. */
    for (; *what; what++)
        putchar((unsigned char)*what < ' ' ? '?' : *what);
    putchar('\n');
}

static struct short_text text_of_size(int64_t bytes)
{
    return bytes < 10000     ? text_short("%" PRId64 " bytes", bytes)
           : bytes < 1000000 ? text_short("%.0f kB", (double)bytes / 1e3)
                             : text_short("%.1f MB", (double)bytes / 1e6);
}

static void on_progress(void *context, const char *what, int64_t done_bytes, int64_t total_bytes)
{
    struct call *call = context;
    if (time(NULL) - call->spoke_s < PROGRESS_EVERY_S)
        return;
    call->spoke_s = time(NULL);
    fprintf(stderr, "Checking %s: %s of %s\n", what, text_of_size(done_bytes).text,
            text_of_size(total_bytes).text);
}

static void print_contents(const struct inspection *inspection)
{
    int64_t topics = 0, subscriptions = 0, bytes = 0, packages = 0, package_bytes = 0;
    map_each(struct inspected_ml, ml, &inspection->managed_ledgers) {
        topics += !ml->compacted && !ml->package;
        packages += ml->package;
        *(ml->package ? &package_bytes : &bytes) += ml->bytes;
        subscriptions += ml->cursors.count;
    }
    printf("Topics: %" PRId64 ". Subscriptions: %" PRId64 ". Messages: %" PRId64 ", in %s", topics,
           subscriptions, inspection->messages, text_of_size(bytes).text);
    if (inspection->offloaded_bytes > 0)
        printf(", and %s offloaded, which was not read",
               text_of_size(inspection->offloaded_bytes).text);
    if (packages > 0)
        printf(". Packages: %" PRId64 ", in %s", packages, text_of_size(package_bytes).text);
    printf(".\n");
}

/* The files may have holes, so their lengths say little. */
static int64_t disk_use(const char *folder)
{
    static const char *const names[] = {"geminga.mdb", "geminga.mdb-lock", "geminga.journal"};
    int64_t bytes = 0;
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct stat status;
        SCRATCH_TEXT(path) = text_format("%s/%s", folder, names[i]);
        bytes += stat(path, &status) == 0 ? status.st_blocks * STAT_BLOCK : 0;
    }
    return bytes;
}

static int conclude(const struct verb *verb, const struct call *call,
                    const struct inspection *inspection)
{
    const char *plural = inspection->findings == 1 ? "" : "s";
    const char *to = verb->in_place ? call->data_dir : call->to;
    print_contents(inspection);
    if (inspection->findings > 0 && verb->copy == COPY_WHAT_IS_SOUND) {
        printf("What is sound is now in %s, after %" PRId64 " finding%s.\n", to,
               inspection->findings, plural);
        if (inspection->beside_broker)
            fprintf(stderr,
                    "A broker is running on %s, and the copy lacks all that it has confirmed "
                    "meanwhile. To replace the store, stop the broker and salvage it again.\n",
                    call->data_dir);
        return EXIT_SALVAGED;
    }
    if (inspection->findings > 0) {
        printf("The store in %s is damaged: %" PRId64 " finding%s.%s Restore a backup, or keep "
               "what is sound with:\n  geminga store salvage --data-dir %s --to NEW-FOLDER\n",
               call->data_dir, inspection->findings, plural,
               verb->copy == COPY_NOTHING ? "" : " Nothing was written.", call->data_dir);
        return EXIT_FAILURE;
    }
    printf("The store in %s is sound.", call->data_dir);
    if (verb->in_place)
        printf(" It took %s of the disk, and now takes %s.", text_of_size(call->disk_use).text,
               text_of_size(disk_use(to)).text);
    else if (verb->copy != COPY_NOTHING)
        printf(" Its copy in %s takes %s.", to, text_of_size(disk_use(to)).text);
    printf("\n");
    return EXIT_SUCCESS;
}

static int carry_out(const struct verb *verb, struct call *call, bool copies)
{
    struct error error;
    struct inspection *inspection;
    if (copies && !(call->to && *call->to)) {
        error_format(&error, ERR_BAD_REQUEST, "Give --to, the folder for the new store");
        return command_fail(verb->path, &error);
    }
    fprintf(stderr, "Reading the store in %s\n", call->data_dir);
    call->disk_use = disk_use(call->data_dir);
    if (inspection_open(call->data_dir, verb->in_place,
                        &(struct inspection_listener){on_finding, on_progress, call}, &inspection,
                        &error) != OK)
        return command_fail(verb->path, &error);
    metadata_repair(inspection);
    int exit_code = inspection_finish(inspection, verb->copy, call->to, &error) == OK
                        ? conclude(verb, call, inspection)
                        : command_fail(verb->path, &error);
    inspection_close(inspection);
    /* The exit code stays, since it says whether there is a new store. */
    if (fflush(stdout) != 0 || ferror(stdout))
        fprintf(stderr, "%s: The report could not be written to standard output\n", verb->path);
    return exit_code;
}

static int run(const struct verb *verb, char **arguments)
{
    bool copies = verb->copy != COPY_NOTHING && !verb->in_place;
    const struct option *flags = copies ? copying_flags : copying_flags + 1;
    struct call call = {.spoke_s = time(NULL)};
    int exit_code;
    options_init(flags, &call);
    if (command_parse(verb->usage, flags, &call, arguments, NULL, &exit_code))
        exit_code = carry_out(verb, &call, copies);
    options_free(flags, &call);
    return exit_code;
}

static int check(char **arguments)
{
    static const struct verb verb = {
        "geminga store check",
        "Usage: geminga store check [OPTIONS]\n\n"
        "Verifies every page, record and message, in geminga.mdb and in geminga.journal if there\n"
        "is one, and lists what is damaged. It changes nothing, and the broker may be running.\n"
        "It exits with 0 only if the store is sound.\n\n"
        "  geminga store check --data-dir /var/lib/geminga\n",
        .copy = COPY_NOTHING,
    };
    return run(&verb, arguments);
}

static int salvage(char **arguments)
{
    static const struct verb verb = {
        "geminga store salvage",
        "Usage: geminga store salvage [OPTIONS]\n\n"
        "Copies what is sound to a new folder, and lists what is not. It leaves the old store as\n"
        "it is. It exits with 0 if all was sound, with 3 if not, and with 1 if it wrote no "
        "store.\nIf the copy is to replace the store, stop the broker first.\n\n"
        "  geminga store salvage --data-dir data --to salvaged\n",
        .copy = COPY_WHAT_IS_SOUND,
    };
    return run(&verb, arguments);
}

static int backup(char **arguments)
{
    static const struct verb verb = {
        "geminga store backup",
        "Usage: geminga store backup [OPTIONS]\n\n"
        "Makes a verified copy of the store as of one moment, while the broker runs or not.\n"
        "The copy is one file, with all that the journal had. To restore it, serve that folder\n"
        "or a copy of it.\n\n"
        "  geminga store backup --data-dir /var/lib/geminga --to /backups/monday\n",
        .copy = COPY_IF_SOUND,
    };
    return run(&verb, arguments);
}

static int compact(char **arguments)
{
    static const struct verb verb = {
        "geminga store compact",
        "Usage: geminga store compact [OPTIONS]\n\n"
        "Writes the store anew, as one file that is as short as it can be. The broker must be\n"
        "stopped, and the disk needs room for what the store still holds.\n\n"
        "A running broker gives unused space back by itself, as holes in geminga.mdb. So this is\n"
        "only for a file system that has no holes, or before a copy that would fill them.\n\n"
        "  geminga store compact --data-dir /var/lib/geminga\n",
        .copy = COPY_IF_SOUND,
        .in_place = true,
    };
    return run(&verb, arguments);
}

const struct menu store_menu = {
    "geminga store",
    "Looks after a data folder",
    "  geminga store check --data-dir data\n"
    "  geminga store backup --data-dir data --to /backups/monday\n",
    .commands =
        (const struct command[]){
            {"check", "Verify every record and message", .run = check},
            {"salvage", "Copy what is sound from a damaged store", .run = salvage},
            {"backup", "Copy the store, even while the broker runs", .run = backup},
            {"compact", "Write the store anew, as short as it can be", .run = compact},
            {0},
        },
};
