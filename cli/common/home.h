/* The files that Pulsar's scripts find for themselves. */
#pragma once

#include "broker/settings/properties.h"
#include "cli/common/dial.h"

/* Returns PULSAR_HOME, or else the folder above the one that the program was called from, if that
 * has a conf/ of Pulsar's. The caller frees it. NULL if there is none. */
char *pulsar_home(void);

/* Returns the file that `variable` names, or else conf/`name` under the home if it exists, or else
 * NULL. The caller frees it. */
char *pulsar_conf_file(const char *variable, const char *name);

/* Passes on each property of the file that pulsar_conf_file() finds, if it finds one. */
enum err pulsar_conf_read(const char *variable, const char *name, property_fn *take, void *owner,
                          struct error *error);

/* Applies client.conf, if there is one. `url_key` says which of its URLs is wanted. */
enum err client_conf_read(const char *url_key, char **url, struct dial_options *dial,
                          struct error *error);

/* Frees what client.conf may have set, for some of which there is no flag. */
void client_conf_free(struct dial_options *dial);
