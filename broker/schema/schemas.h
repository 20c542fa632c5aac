/* The schema registry. */
#pragma once

#include "broker/registry/registry.h"

struct schemas;

enum err schemas_open(struct registry *registry, struct schemas **opened, struct error *error);

/* Takes NULL too. */
void schemas_close(struct schemas *schemas);
