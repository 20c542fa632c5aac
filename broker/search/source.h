/* A source is one topic's part in a walk. It goes by the topic's own seqs, and looks in the
 * compacted ledger for those that are trimmed. Either may change between any two calls. */
#pragma once

#include "broker/compaction/compacted_view.h"
#include "broker/search/walk.h"

struct source {
    struct origin origin;
    struct topic *topic; /* NULL once it is deleted */
    const struct course *course;
    struct walk_counts *counts;
    void (*wake)(void *owner);
    void *owner;

    struct pick head;              /* the entry that comes next */
    int64_t from, end;             /* the seqs that are left after that */
    int64_t from_index, end_index; /* and their messages, as far as they were stored */
    int64_t kept_place;            /* its last result in the compacted ledger */

    int64_t read_end; /* no read need go as far as this seq */
    int64_t fetched;  /* the seq of the last read */
    struct cursor *cursor;
    struct compacted_view view;
};

/* Sets the range of a source that has its first six fields. */
void source_open(struct source *source);

/* Takes the next entry out of the range, into `head`. Returns false if there is none. */
bool source_advance(struct source *source);

/* Fills in what the index tells of an entry. Returns false if the topic no longer has it. */
bool source_describe(struct source *source, int64_t seq, struct pick *pick);

enum reading {
    READING_DONE, /* the caller has a reference to the bytes */
    READING_AWAITED,
    READING_GONE,
    READING_DAMAGED,
    READING_FAILED, /* with an error: the bucket may answer another time */
};

enum reading source_read(struct source *source, int64_t seq, struct slice *data,
                         struct error *error);

/* True if the entry's bytes are in a bucket. */
bool source_is_remote(const struct source *source, int64_t seq);

/* Gives up the reads, and what they have brought. The next read starts anew. */
void source_rest(struct source *source);

/* Forgets the topic, and counts the rest of the range as missed. */
void source_lose_topic(struct source *source);
