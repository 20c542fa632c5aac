/* Packages: the code of functions and connectors, as Pulsar's packages API keeps it. Each is a
 * record, and a managed ledger whose entries are its bytes. So commits, backups and salvage cover
 * it as they cover a topic. */
#pragma once

#include "broker/metadata/records.h"
#include "storage/managed_ledger.h"

#define LARGEST_PACKAGE GIB
#define MOST_PACKAGES 10000

/* A zeroed one may be closed. */
struct packages {
    struct store *store;
    struct map by_name; /* those that are whole */
};

/* A package is erased when it has neither a name in `packages` nor a user. Until it is published,
 * and once it is deleted, its record has no size, and a start erases it. */
struct package {
    struct packages *packages;
    char *name; /* type://tenant/namespace/name@version */
    int64_t id;
    struct managed_ledger *ml; /* NULL if damage has taken its records */
    json_t *metadata;
    int64_t size;
    int references;
    VEC(uint8_t) tail; /* of an upload, short of a whole entry */
    bool replaces;
};

enum err packages_open(struct packages *packages, struct store *store, struct error *error);

/* No upload or download may be under way. */
void packages_close(struct packages *packages);

/* Returns the sorted names that follow type://tenant/namespace/, or the versions that follow such a
 * name and its @. */
json_t *packages_list(const struct packages *packages, const char *prefix);

/* The bytes of all that are published. */
int64_t packages_size(const struct packages *packages);

/* An upload is these three in turn, and package_release() after any outcome. `expected_size` is
 * about how large the package will be, or -1. If it `replaces`, the package that has its name stays
 * until this one is published, and goes in the same commit. */
enum err package_begin(struct packages *packages, const char *name, bool replaces,
                       int64_t expected_size, struct package **begun, struct error *error);
enum err package_append(struct package *package, struct slice bytes, struct error *error);
enum err package_publish(struct package *package, json_t *metadata, struct error *error);

/* Takes a package for a download, which may outlast its deletion. Fails if it has lost bytes. */
enum err package_retain(struct package *package, struct error *error);
void package_release(struct package *package);

enum err package_set_metadata(struct package *package, json_t *metadata, struct error *error);
void package_delete(struct package *package);
