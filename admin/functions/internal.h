/* The handlers that take several turns, for the tables of routes. */
#pragma once

#include "admin/functions/routes.h"

/* Makes Pulsar's PackageMetadata of what a client has sent, as modified now. */
enum err package_metadata_of(const json_t *given, int64_t created_ms, int64_t now_ms,
                             json_t **metadata, struct error *error);

enum err package_upload(struct request *request, const char *name);
enum err package_download(struct request *request, struct package *package);

/* Passes an authorized request on to the worker, and its response back. */
enum err forward_to_worker(struct request *request);
