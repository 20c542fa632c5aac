/* The keys of the brokers of Pulsar 4.2 and 5.0 that are not in the setting table. */
#pragma once

#include "base/core.h"

bool is_pulsar_key(const char *key);

/* Whether Pulsar's own files give the key this value. An empty value is the default of any key. */
bool is_pulsar_default(const char *key, const char *value);
