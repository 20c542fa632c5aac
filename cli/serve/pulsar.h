/* The commands of Pulsar's `pulsar` and `bookkeeper` scripts. Those that run return an exit code.
 */
#pragma once

#include "base/core.h"

int pulsar_standalone(char **arguments);
int pulsar_broker(char **arguments);

/* True if `role`, which may be NULL, is a part of a Pulsar cluster that Geminga does without. */
bool pulsar_role_is_spare(const char *role);

/* Says that Geminga does without the role. For a server it then waits for a signal, so that what
 * depends on it can start. */
int pulsar_spare_role(char **arguments);
