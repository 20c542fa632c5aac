/* A watch is something that a V5 client is kept up to date on. While the client does not read, news
 * only marks the watch, so that it is sent the latest state once and nothing piles up. */
#pragma once

#include "broker/wire/connection.h"

struct watch;

struct watch_type {
    enum watch_kind kind;
    size_t most; /* on one connection */
    const char *plural;
    void (*send)(struct watch *watch);
    enum err (*authorize)(const struct watch *watch, struct error *error);
    void (*release)(struct watch *watch); /* and free it */
};

struct watch {
    const struct watch_type *type;
    struct connection *connection;
    uint64_t id;
    struct list behind; /* in the connection's list */
};

/* Refuses one more watch of this type. One that has the id already is closed. */
enum err watch_admit(struct connection *connection, const struct watch_type *type, uint64_t id,
                     struct error *error);
void watch_open(struct watch *watch, struct connection *connection, const struct watch_type *type,
                uint64_t id);

/* The id need not be in use. */
void watch_close(struct connection *connection, enum watch_kind kind, uint64_t id);

/* The first sends news at once if the client is reading, and the second in the next turn. */
void watch_update(struct watch *watch);
void watch_update_soon(struct watch *watch);
