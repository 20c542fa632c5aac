/* Shared by the files of broker/faults. */
#pragma once

#include "broker/controls/faults.h"
#include "proto/topic_pattern.h"

/* Fills in a zeroed fault. Even after a failure, `given` and `topics` are the caller's to free. */
enum err fault_parse(const json_t *request, struct fault *fault, struct error *error);
