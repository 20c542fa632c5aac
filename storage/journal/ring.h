/* Where the journal's records lie in its file. Each follows the one before while there is room, and
 * then they go on in the lowest gap. The file grows only if no gap is wide enough, so it is as
 * large as the traffic needs. This is arithmetic alone, for the loop. */
#pragma once

#include "storage/journal/journal.h"

/* Records that are neighbours in the file and in time. Space is released a stretch at a time. */
struct stretch {
    int64_t position, offset, size;
    int64_t begun_ms;
};

/* Zeroed memory is the ring of an empty file. */
struct ring {
    VEC(struct stretch) stretches; /* by position; those before `start` are kept for a reader */
    int64_t start, end;            /* the positions of the records that are needed */
    int64_t file_size;
    int64_t noted_ms;
    int64_t next, gap_end; /* the offsets between which the next records go */
};

/* Takes the records of a scan. All the rest of the file is kept too, until ring_release(). */
void ring_load(struct ring *ring, const struct journal_scan *scan, int64_t now_ms);
void ring_free(struct ring *ring);

/* Places a record with so much content. `*padding` is how many zeros must follow it. */
struct journal_record ring_place(struct ring *ring, int64_t content_size, int64_t now_ms,
                                 int64_t *padding);

/* The offset of a byte that is needed. */
int64_t ring_offset(const struct ring *ring, int64_t position);

/* The latest start that would keep the byte at `position`. */
int64_t ring_start_for(const struct ring *ring, int64_t position);

/* Where the stretch ends that has the byte at `position`. */
int64_t ring_stretch_end(const struct ring *ring, int64_t position);

/* The first position that was written at about `time_ms` or later. */
int64_t ring_position_at(const struct ring *ring, int64_t time_ms);

/* Lets new records take the place of those before `start`. */
void ring_release(struct ring *ring);

/* Has the next record go to the lowest gap, and returns the offset from which the file has none. */
int64_t ring_rewind(struct ring *ring);
