/* A broker's set-up as one document, in YAML or JSON. docs/init-file.md describes its form. */
#pragma once

#include "admin/router/router.h"

#define LARGEST_SETUP (16 * MIB)

extern const struct route setup_routes[];

struct setup;

/* Checks the syntax and the bounds alone. Here and below, an error starts with the line. */
enum err setup_parse(struct slice text, struct setup **parsed, struct error *error);

/* It has nothing but space and comments. An export has at least {}. */
bool setup_is_empty(const struct setup *setup);

/* For a document that is applied at every start. A topic may since have grown past its count of
 * partitions, and that must not keep the broker from starting again. On a full disk, all that needs
 * no room is applied, and the outcome is ERR_DISK_FULL. */
void setup_make_standing(struct setup *setup);

/* Takes NULL too. */
void setup_free(struct setup *setup);

/* Each of these two brings a broker to what the document says, and adds a line to the array
 * `changes`, unless that is NULL, for each thing that was not so already. The first does it to a
 * shadow of the broker (see broker/dry_run.h), and so finds any mistake at no cost. The second
 * stops at a mistake, part done. */
enum err setup_rehearse(const struct setup *setup, const struct router *router,
                        struct broker *broker, json_t *changes, struct error *error);
enum err setup_apply(const struct setup *setup, const struct router *router, struct broker *broker,
                     json_t *changes, struct error *error);

/* The document that would set up a new broker as this one is, but for its messages. */
json_t *setup_export(const struct broker *broker);

/* The caller frees it. */
char *setup_to_yaml(json_t *exported);
