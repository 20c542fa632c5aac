/* Dispatch on a non-persistent topic, which keeps nothing: a message goes at once to a consumer of
 * each subscription, or that subscription drops it. */
#pragma once

#include "broker/dispatch/topic_core.h"

void topic_core_broadcast(struct topic_core *core, const struct entry *entry);
