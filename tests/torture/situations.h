/* What the store is doing at a point of the disk. Its bounds are far beyond a workload's traffic,
 * so the linker puts whims in front of a few of its decisions. Each whim is something that a larger
 * load would bring about. Only the store whose disk is being watched has them. */
#pragma once

#include "tests/support/sim.h"

enum situation {
    /* A record is written and not yet synced. */
    RECORD_GROWS_FILE,
    RECORD_WRAPS,
    RECORD_REUSES_SPACE,
    RECORD_DURING_CHECKPOINT,
    RECORD_AFTER_UNNOTICED_CHECKPOINT,
    RECORD_LACKS_FIRST_SECTOR,
    RECORD_LACKS_INNER_SECTOR,
    RECORD_LACKS_LAST_SECTOR,

    CHECKPOINT_DURING_RECORD,
    CHECKPOINT_IS_LATE,
    CHECKPOINT_KEEPS_RECORDS,
    CHECKPOINT_FOLDS_FROM_MEMORY,
    CHECKPOINT_READS_BACK,
    CHECKPOINT_LEAVES_GAP,
    CHECKPOINT_IS_DIRECT_AMONG_RECORDS,
    CHECKPOINT_NAMES_JOURNAL,
    CHECKPOINT_ENDS_JOURNAL,

    CREATING_JOURNAL,
    REMOVING_JOURNAL,
    RETURNING_SPACE,

    RECOVERING_FROM_KILL,
    RECOVERING_FROM_OUTAGE,
    RECOVERING_TORN_RECORD,
    JUST_RECOVERED,

    MIGRATING_CRASHED,
    MIGRATING_STOPPED,
    MIGRATING_AGAIN,
    SITUATIONS,
};

#define IN(situation) (UINT64_C(1) << (situation))

const char *situation_name(enum situation situation);

/* Gives whims to this simulator's store from now on, or with NULL to none. */
void whims_begin(struct sim *sim, uint64_t seed);

/* Runs the lane's next job, if it has one, and calls `meanwhile` at each moment at which another
 * thread could matter to it. The lane must be held. */
void whims_run_job(enum lane lane, void (*meanwhile)(void *context), void *context);

/* Starts the halted broker. */
void whims_boot(bool after_outage);

/* Whether the store's journal has entries that no checkpoint has taken, and takes the next commit.
 */
bool journal_is_in_use(const struct sim *sim);

/* The set of situations that the disk's current point is in. */
uint64_t situations_now(void);

/* How many sectors the record has whose sync the point is, or 0. */
int64_t situations_unsynced_sectors(void);
