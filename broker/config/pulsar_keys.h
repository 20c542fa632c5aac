/* The keys of Pulsar's broker.conf and standalone.conf, whether or not they mean anything here. */
#pragma once

#include "base/core.h"

bool is_pulsar_key(const char *name);
