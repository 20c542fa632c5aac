/* What the broker tells whatever has started it: systemd, or a container's user and their tests. */
#pragma once

#include "broker/broker.h"

/* True in Geminga's image, which sets GEMINGA_CONTAINER. */
bool in_container(void);

/* Tells the supervisor that the broker is ready. Call it once the ports answer. */
void supervisor_announce(const struct broker *broker, const char *data_dir);
