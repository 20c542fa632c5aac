/* A broker's set-up as one document, in YAML or JSON. docs/init-file.md describes its form. */
#pragma once

#include "admin/router/router.h"

#define LARGEST_SETUP (16 * MIB)

extern const struct route setup_routes[];

struct setup;

/* Checks only a document's syntax and bounds. Every error about a document starts with its line. */
enum err setup_parse(struct slice text, struct setup **parsed, struct error *error);

/* Parses a file, which the error then names. */
enum err setup_read_file(const char *path, struct setup **parsed, struct error *error);

/* Whether the document has nothing but space and comments. An export has at least {}. */
bool setup_is_empty(const struct setup *setup);

/* Marks a document as one that is applied at every start. A topic may then have outgrown its count
 * of partitions. On a full disk, all that needs no room is applied, and the outcome is
 * ERR_DISK_FULL. */
void setup_make_standing(struct setup *setup);

/* Has setup_apply() leave the first messages to setup_release_messages(), so that functions can
 * subscribe, and bring their schemas, in between. A rehearsal still checks them. */
void setup_hold_messages(struct setup *setup);

/* `setup` may be NULL. */
void setup_free(struct setup *setup);

/* Both bring a broker to what the document says, and add a line for each change to the array
 * `changes`, unless that is NULL. setup_rehearse() works on a dry run of the broker, and so finds a
 * mistake at no cost. setup_apply() stops at a mistake, part done. */
enum err setup_rehearse(const struct setup *setup, const struct router *router,
                        struct broker *broker, json_t *changes, struct error *error);
enum err setup_apply(const struct setup *setup, const struct router *router, struct broker *broker,
                     json_t *changes, struct error *error);

/* Publishes all that setup_apply() last held back, even where a client has published since, or at a
 * mistake nothing. It needs dry_run_is_current(). */
enum err setup_release_messages(const struct setup *setup, const struct router *router,
                                struct broker *broker, json_t *changes, struct error *error);

/* The document that would set up a new broker as this one is, but for its messages. */
json_t *setup_export(const struct broker *broker);

/* Writes an export as YAML text, which the caller frees. */
char *setup_to_yaml(json_t *exported);
