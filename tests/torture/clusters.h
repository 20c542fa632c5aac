/* The trial of two clusters: what its applications have sent, and its models of their clients. */
#pragma once

#include "tests/support/sites.h"

#define SITES 2
#define CHUNKS 3
#define LARGEST_BATCH 4

/* Its text is its color, "#" and its place among the letters. */
struct letter {
    int site;
    bool red;
    bool confirmed;
    bool excused; /* a restore may have taken it */
    bool handled; /* the application behind the filter has acknowledged it */
    int copies[SITES];
};

enum sender_kind {
    SENDER_SINGLE,  /* now and then too large for the other cluster */
    SENDER_CHUNKS,  /* as Python's */
    SENDER_BATCHES, /* as Go's, and compressed */
    SENDER_KINDS,
};

/* One SEND, of the letters with these sequence ids. */
struct part {
    int64_t id, count, publish_ms;
    int32_t chunk;
    size_t size;
};

/* As a client does, it sends all that has no receipt again when it reconnects. */
struct sender {
    enum sender_kind kind;
    int site;
    struct short_text name;
    struct peer *peer;
    VEC(int64_t) letters; /* by sequence id */
    VEC(struct part) pending;
    size_t written, receipts_seen;
};

/* A delivery to the application behind the filter, with its members as Python's client has them. */
struct handful {
    struct position position;
    int64_t letters[LARGEST_BATCH]; /* -1 where it is masked, acknowledged or forgotten */
    int64_t unacked;
    int32_t count;
};

struct clusters {
    struct sites sites;
    struct sim *sims[SITES];
    VEC(struct letter) letters;
    struct map ids[SITES]; /* that receipts have given since the site was last wiped */
    struct sender senders[SITES][SENDER_KINDS];
    struct peer *filtered; /* in the east */
    VEC(struct handful) handfuls;
};

static inline int64_t clusters_draw(struct clusters *clusters, int64_t limit)
{
    return world_random(&clusters->sims[0]->world, limit);
}

static inline int64_t letter_of(const char *text)
{
    return strtoll(strchr(text, '#') + 1, NULL, 10);
}

/* cluster_clients.c */

/* Forgets all that it has sent, and goes on under a new name. */
void sender_start_over(struct clusters *clusters, struct sender *sender);
void sender_compose(struct clusters *clusters, struct sender *sender);
void sender_write(struct clusters *clusters, struct sender *sender, size_t most);
void sender_take_receipts(struct clusters *clusters, struct sender *sender);

/* Its application restarts, and uses some sequence ids again. */
void sender_relapse(struct clusters *clusters, struct sender *sender);

void filtered_receive(struct clusters *clusters);

/* Acknowledges one message that it has, from this connection or an earlier one. False for none. */
bool filtered_acknowledge(struct clusters *clusters);

/* Counts the `copies` that a site has, putting chunks together as strictly as Python's client. */
void site_count_copies(struct clusters *clusters, int site);
