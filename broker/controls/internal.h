/* Shared by the files of broker/controls. */
#pragma once

#include "broker/controls/faults.h"
#include "proto/topic_pattern.h"

/* Fills in a zeroed fault. Even after a failure, `given` and `topics` are the caller's to free. */
enum err fault_parse(const json_t *request, struct fault *fault, struct error *error);

extern const struct fault_hooks fault_effects;

/* Lets a new drop_connections fault strike the clients that are connected already. */
void fault_drop_connected(struct fault *fault);
