/* What the broker tells whatever has started it: systemd, or a container's user and their tests. */
#pragma once

#include "broker/broker.h"

/* The image sets GEMINGA_CONTAINER. */
bool in_container(void);

/* Once the ports answer. */
void supervisor_announce(const struct broker *broker, const char *data_dir);
