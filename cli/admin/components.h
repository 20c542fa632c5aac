/* What the verbs of functions, sources and sinks do. Each is the `run` of a verb that has a
 * `component`. */
#pragma once

#include "cli/admin/call.h"

/* These lay the flags in the body over the config file at {file}. */
enum err component_create(struct call *call);
enum err component_update(struct call *call);

/* These are for one that exists, which {fqfn}, or {tenant}, {ns} and {name}, name. */
enum err component_run(struct call *call);
enum err component_trigger(struct call *call);
enum err component_download(struct call *call);

enum err component_list_built_ins(struct call *call);
