/* Where the functions worker is, and what it is started with. The caller frees each text. */
#pragma once

#include "broker/settings/settings.h"

/* Finds the worker's `run` in GEMINGA_WORKER, or else in worker/ beside this program, or else where
 * the image has it. The error says how to get one. */
enum err worker_find(char **program, struct error *error);

/* Returns `given`, or else PULSAR_WORKER_CONF or conf/functions_worker.yml, or else NULL. */
char *worker_conf(const char *given);

/* Makes the line of JSON that a supervised worker reads first. It holds secrets. */
enum err worker_settings(const struct settings *settings, const char *key, char **line,
                         struct error *error);
