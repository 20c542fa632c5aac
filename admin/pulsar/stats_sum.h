/* Putting the stats of partitions together. */
#pragma once

#include "base/json.h"

/* Takes the stats of one more partition, or of its subscription of the same name, into `sum`. */
void stats_add(json_t *sum, json_t *part);
