/* Deploys what the init file declares, at the start and after each reset. It is a client of this
 * broker's own admin API, on another thread, and logs in as the worker does. */
#pragma once

#include "admin/admin.h"
#include "cli/functions/deployment.h"

struct deployer;

/* Yields NULL if the deployment is empty, and the other functions take that NULL too. Fails if
 * there is no worker for it, or no login. The deployment and `path` must outlive the deployer. */
enum err deployer_open(struct admin *admin, const struct deployment *deployment, const char *path,
                       struct deployer **opened, struct error *error);

/* Call it before each turn of the broker. Without `has_room` the work is put off, and nothing waits
 * for it. A failure is that of the start. */
enum err deployer_turn(struct deployer *deployer, bool has_room, struct error *error);

/* Call it once the loop has stopped and the broker is closed. */
void deployer_close(struct deployer *deployer);
