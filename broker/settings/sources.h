/* Settings as a starting broker gets them: from a file, the environment and the command line. */
#pragma once

#include "broker/settings/settings.h"

/* Each overrides the one before it, and any may be NULL. */
struct setting_sources {
    const char *path;
    char **environment; /* as `environ`; PULSAR_PREFIX_key overrides a plain key */
    const struct texts *assignments;
};

/* A mistake is an error, which names its place and the key. Only a wrong variable for what lookups
 * advertise is logged and passed over: Pulsar itself never reads its environment, so compose files
 * carry wrong values there that have never mattered, and nothing is lost or opened without them. */
enum err settings_load(struct settings *settings, const struct setting_sources *sources,
                       struct error *error);
