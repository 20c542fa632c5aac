/* All that differs between operating systems. linux.c and macos.c each have the whole of it.
 *
 * On both, fsync() returns only once the drive has the data for good. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct platform {
    const char *libcurl;     /* its name for dlopen() */
    bool dsync_is_durable;   /* a write with O_DSYNC needs no fsync() after it */
    int64_t most_open_files; /* that a process may ask for, whatever its hard limit says */
};

extern const struct platform platform;

/* Files */

/* Sets disk space aside for a file that has `allocated` bytes, without making it longer. It returns
 * false, with errno set, if it cannot. */
bool platform_allocate(int file, int64_t allocated, int64_t more);

/* Gives the disk space under a part of a file back. That part then reads as zeros. */
bool platform_punch_hole(int file, int64_t offset, int64_t size);

/* Has a file's writes pass by the page cache, if its file system allows. Their memory, offsets and
 * sizes must then be multiples of 4,096. */
void platform_bypass_cache(int file);

/* Like fsync(), but leaves out what is not needed to read the data again. False sets errno. */
bool platform_sync_data(int file);

/* Starts to bring part of a file into the page cache. */
void platform_read_ahead(int file, int64_t offset, int64_t size);

/* Takes a synced file out of the page cache, so that the next read of it goes to the disk. */
void platform_uncache(int file);

struct file_system {
    const char *name; /* NULL for any that is known as a plain local disk, or not known at all */
    bool remote;      /* otherwise it may be a folder that is shared with a virtual machine */
};

struct file_system platform_file_system(const char *path);

/* Opens the mounts of this process in the form of Linux's mountinfo, or returns NULL. */
FILE *platform_open_mounts(void);

/* The bytes that a socket has been given and its peer has not acknowledged. */
size_t platform_unsent_bytes(int socket);

/* Turns off the pacing that some systems give every TCP socket. It only slows loopback down. */
void platform_stop_pacing(int socket);

/* How many physical Ethernet cards are not down, or 0 if the system does not say. */
int platform_network_cards(void);

/* The process */

/* The path that the program was started by, with its links unresolved. It may be NULL. */
const char *platform_called_path(void);

int64_t platform_resident_bytes(void);

/* Whether the process may use only so much CPU time, as in a container with a limit. */
bool platform_rations_cpu(void);

/* Has the calling thread's sleeps end on time, and not grouped with others. */
void platform_sleep_exactly(void);

/* Returns memory in the largest pages that the system has, for munmap(), or NULL. A disk takes so
 * few pieces much faster. */
void *platform_map_huge(size_t size);

/* Makes the allocator keep freed memory for reuse, until memory_release() hands it back. */
void memory_tune(void);
void memory_release(void);
