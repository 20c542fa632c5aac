/* A client of the packages API. */
#pragma once

#include "cli/common/rest.h"

/* Reads type://tenant/namespace/name@version, where the version is `latest` if it is left out, and
 * yields the package's route. The caller frees that. */
enum err package_path(const char *name, char **path, struct error *error);

enum err package_send(struct rest *rest, const char *path, const char *file, const json_t *metadata,
                      struct error *error);

enum err package_describe(struct rest *rest, const char *path, const json_t *metadata,
                          struct error *error);
