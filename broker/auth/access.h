/* Authentication and authorization. */
#pragma once

#include "broker/config/permission.h"
#include "broker/registry/registry.h"

struct access;

enum err access_open(struct registry *registry, struct access **opened, struct error *error);

/* Takes NULL too. */
void access_close(struct access *access);
