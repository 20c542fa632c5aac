/* A sieve takes the entries of a lot apart, and keeps the messages that match. It is the part of a
 * search that runs off the loop, a bounded piece at a time. It counts no reference of the lot's. */
#pragma once

#include "broker/schema/schemas.h"
#include "broker/search/query.h"
#include "broker/search/walk.h"

struct match {
    const struct pick *pick;
    struct place place;
    struct message_id id;
    int64_t schema_version; /* or -1 */
    size_t line_at, line_size;

    /* If messages are wanted: this one as if it had been sent alone and not compressed, and why its
     * payload is not the producer's. It is empty unless that is NULL, or it is only encrypted. */
    struct slice sealed;
    const char *unreadable;
};

struct findings {
    VEC(struct match) matches;
    struct json_writer lines;
    struct arena arena;
};

static inline struct slice match_line(const struct findings *findings, const struct match *match)
{
    return slice_part(json_written(&findings->lines), match->line_at, match->line_size);
}

struct sieve_counts {
    int64_t scanned, matched;
    int64_t unreadable; /* messages that might have matched, had they been readable */
    int64_t left_out;   /* matches for which there was no room */
    bool has_reached;
    struct place reached; /* the last message that has been looked at */
};

struct sieve {
    /* The owner sets these, and leaves the rest zeroed. */
    struct query query;
    struct line_style style;
    bool wants_messages; /* in place of lines */
    const struct course *course;
    int64_t room;     /* for more matches */
    bool counts_rest; /* without room it goes on, and only counts */

    struct findings findings;
    struct sieve_counts counts;

    const struct lot *lot; /* NULL once it is through */
    size_t at;             /* among its picks */
    bool opened;           /* that pick has been unpacked */
    struct unpacking unpacking;
    struct slice assembled, members;
    VEC(uint32_t) member_offsets; /* of those that are left, when the newest go first */
    const char *unreadable;
    struct view view;

    struct map schemas; /* by version and family */
    int64_t schema_bytes;
    bool lacks_schema;
};

/* Goes on with the lot until it is through, has done or found enough, or `lacks_schema`. */
void sieve_run(struct sieve *sieve);

/* The rest runs on the loop, between those runs. */

/* Takes up a lot, in place of any that it has not finished. */
void sieve_take(struct sieve *sieve, const struct lot *lot);

/* Gives the sieve a copy of the schema that it lacks. */
void sieve_supply_schema(struct sieve *sieve, const struct schemas *schemas);

/* Forgets the copies of schemas that have been deleted or replaced. */
void sieve_review_schemas(struct sieve *sieve, const struct schemas *schemas);

void sieve_clear_findings(struct sieve *sieve);
void sieve_free(struct sieve *sieve);
