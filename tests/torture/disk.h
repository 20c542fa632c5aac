/* A disk that can lose power, or fail. This program's own write(), fsync() and their kin stand in
 * front of the C library's, for LMDB too, and keep track of what is durable beneath one folder.
 *
 * The fault model is the least that POSIX and disks promise:
 *   - A sync of a file makes its earlier writes durable, and O_DSYNC makes that one write so.
 *     O_DIRECT makes nothing durable, and takes only whole pages.
 *   - Any 512-byte sector of any other write may or may not be there, in any order. A sector is
 *     whole.
 *   - A name is durable once its folder is synced. Until then it is as it was, or as it is.
 *   - After a failed sync, what it covered stays unsynced for good, though reads still see it. */
#pragma once

#include "base/core.h"

/* Syncs to take out, which must make the checker fail. */
enum sabotage {
    SABOTAGE_NONE,
    SABOTAGE_ALL,
    SABOTAGE_JOURNAL,
    SABOTAGE_PAGES,   /* LMDB's fdatasync() */
    SABOTAGE_HEADERS, /* its O_DSYNC */
    SABOTAGE_OBJECTS, /* the fsync() of an offloaded object */
    SABOTAGE_FOLDERS,
};

/* How a call fails. */
enum failure {
    FAILURE_CLEAN,  /* with no effect */
    FAILURE_PARTLY, /* a write is short, or lands unsynced */
};

struct disk_plan {
    int64_t failing_call; /* counted from 1, or 0 for none */
    enum failure failure;

    /* Runs before each call that changes or syncs anything, and inside each O_DSYNC write. The disk
     * does not watch what it does. */
    void (*on_point)(void *context);
    void *context;
};

/* What the folder has by now counts as durable. */
void disk_watch(const char *folder, struct disk_plan plan);

/* Also insists that the writes it has seen explain every file. */
void disk_unwatch(void);

/* For looking at the disk after a call has failed: no later one counts. */
void disk_freeze(void);

/* Takes those syncs out from now on. */
void disk_sabotage(enum sabotage which);

/* False after disk_freeze(), and during `on_point`. */
bool disk_is_watching(void);

/* The call whose point it is. */
struct disk_call {
    enum {
        CALL_WRITE,
        CALL_SYNC,
        CALL_HOLE,
        CALL_CREATE,
        CALL_REMOVE,
        CALL_OTHER,
    } kind;
    bool on_journal;
    int64_t offset; /* for a sync: of the file's first unsynced write, or -1 */
};

struct disk_call disk_call(void);

/* Runs `meanwhile` after each point, as another thread might run, and watches what it does. NULL
 * ends that. */
void disk_meanwhile(void (*meanwhile)(void *context), void *context);

/* From disk_kill() until disk_revive() no call has any effect, as if the process were gone. */
void disk_kill(void);
void disk_revive(void);

int64_t disk_calls(void);
bool disk_has_failed(void);

enum outage {
    OUTAGE_DROPS_ALL,
    OUTAGE_DROPS_SOME,
    OUTAGE_TEARS,
    OUTAGE_TEARS_LITTLE, /* nearly every sector is there */
    OUTAGE_LOSES_SECTOR, /* of each write, the one that the seed counts to */
    OUTAGE_LOSES_REST,   /* and all after it */
    OUTAGE_KEEPS_ALL,    /* as after kill -9 */
    OUTAGE_COUNT,
};

/* Fills an empty folder with what the watched one would hold after an outage now. */
void disk_rebuild(const char *folder, enum outage outage, uint64_t seed);

/* Gives the watched folder itself that content. No broker may be running. */
void disk_lose_power(enum outage outage, uint64_t seed);
