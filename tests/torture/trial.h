/* The trials, and what they share. Each prints its counts, or fails an assertion. */
#pragma once

#include "storage/inspect/inspection.h"
#include "tests/torture/disk.h"
#include "tests/torture/history.h"

/* Takes seeds from `first` on, until it has tried `end - first` points. */
void trial_power(int64_t first, int64_t end);

/* Each takes the seeds from `first` up to but not including `end`. */
void trial_sabotage(int64_t first, int64_t end);
void trial_failures(int64_t first, int64_t end);
void trial_histories(int64_t first, int64_t end);
void trial_flips(int64_t first, int64_t end);
void trial_stale(int64_t first, int64_t end);
void trial_cuts(int64_t first, int64_t end);
void trial_trees(int64_t first, int64_t end);
void trial_holes(int64_t first, int64_t end);
void trial_clusters(int64_t first, int64_t end);
void trial_segments(int64_t first, int64_t end);

/* Names what is being tried, for the message of an assertion that fails. */
void trial_describe(const char *format, ...) PRINTF(1, 2);

/* A broker's last words: a fatal error, or a failed assertion, which is how the simulator takes a
 * refused start. The handler may end the process. If it returns, the trial has failed. */
void trial_on_death(void (*handler)(void *context, const char *message), void *context);

/* What the broker has logged as errors or warnings, which are kept from the terminal. */
struct complaints {
    bool advised; /* one has named the file and the way to recover */
    bool undone;  /* one has said that the last commit is */
    bool started; /* the checker's broker has, so that its end is no refusal */
};

struct complaints *trial_complaints(void);
bool trial_names_store(const char *message);

/* Runs `body` in a process of its own, and returns its exit code, or 128 and its signal. */
int trial_fork(int (*body)(void *context), void *context);
void trial_remove_after_fork(const char *folder);

/* Zeroed memory that such a process shares with its parent. munmap() frees it. */
void *trial_shared_memory(size_t size);

/* An empty folder. The caller frees the name. All go when the program ends. */
char *trial_folder(const char *name);

/* Moves all that `from` has to `to`, in place of what is there. */
void trial_move_files(const char *from, const char *to);

/* One store in so many is also backed up, and the backup checked in its place. */
#define BACKUP_EVERY 8

/* Rebuilds the watched folder as after an outage, and insists that `store check` passes it. With
 * `backs_up`, a backup then takes the store's place. The caller frees the folder's name. */
char *trial_outage(enum outage outage, uint64_t seed, bool backs_up);

/* As `geminga store` does it. Returns the count of findings, or -1 for an error. `first` may be
 * NULL.
 */
int64_t trial_inspection(const char *folder, enum inspection_copy copy, const char *to,
                         struct error *first);
