/* A deployment is the packages, functions, sources and sinks that an init file declares. They have
 * files beside the init file, so they are set up by whoever has read it, as a client of the admin
 * API: `geminga admin apply`, or `geminga serve` for its own file. */
#pragma once

#include "admin/setup/setup.h"
#include "cli/functions/component.h"

struct declaration {
    const struct node *node;
    const struct component_kind *kind; /* NULL for a package */
    const char *name;                  /* in full */
    const char *path;                  /* its route */
    const char *file;                  /* NULL unless it has one to upload */
    json_t *config;                    /* or a package's metadata */
};

/* Zeroed memory is an empty one. */
struct deployment {
    VEC(struct declaration) declarations; /* in the order in which they are set up */
    struct arena arena;
};

/* Finds every mistake that needs no broker. `path` is that of the init file, and `setup` must
 * outlive the deployment. The caller frees that, also after a failure. */
enum err deployment_read(const struct setup *setup, const char *path, struct deployment *deployment,
                         struct error *error);
void deployment_free(struct deployment *deployment);

/* Returns the first declaration that needs a worker, or NULL. */
const struct declaration *deployment_first_component(const struct deployment *deployment);

/* Whether it has a function or a sink. The file's first messages then come between the stages. */
bool deployment_has_readers(const struct deployment *deployment);

enum deployment_stage {
    STAGE_READERS, /* packages, sinks and functions */
    STAGE_SOURCES,
};

/* Creates what is missing, updates what differs, and waits for the instances to run and subscribe.
 * It blocks, and stops at the first failure. It adds to `changes` as setup_apply() does. Any thread
 * may call it. */
enum err deployment_apply(const struct deployment *deployment, enum deployment_stage stage,
                          struct rest *rest, bool dry_run, json_t *changes, struct error *error);
