/* The transaction coordinator. */
#pragma once

#include "broker/registry/registry.h"

struct coordinator;

enum err coordinator_open(struct registry *registry, struct coordinator **opened,
                          struct error *error);

/* Takes NULL too. */
void coordinator_close(struct coordinator *coordinator);
