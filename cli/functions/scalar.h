/* Pulsar's tools read a config file as YAML 1.1, in which a scalar without quotes has more ways to
 * be a boolean or a number than in the rest of an init file: yes, off, 0755, 0x1F, 1_000. */
#pragma once

#include "admin/setup/node.h"

bool scalar_is_null(const struct node *node);

/* Converts a node, and all below it, to JSON with those types. The caller releases `*json`, also
 * after a failure. */
enum err scalar_read_json(const struct node *node, json_t **json, struct error *error);
