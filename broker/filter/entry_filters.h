/* The entry filters that are installed: the one built in, and the plugins of a folder. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "broker/filter/geminga_entry_filter.h"

/* Zeroed memory has none. */
struct entry_filters {
    struct map by_name;
    VEC(void *) libraries;
};

struct filter_chain {
    VEC(const struct geminga_entry_filter *) list;
};

/* Loads every *.so of `folder`, which may be empty for none. Close it even after a failure. */
enum err entry_filters_open(struct entry_filters *filters, const char *folder, struct error *error);
void entry_filters_close(struct entry_filters *filters);

/* Makes `chain` the filters that `names` lists, with commas. One that is not installed is an error,
 * and stands in the chain as a filter that lets nothing by: its messages wait until it is back. */
enum err entry_filters_choose(const struct entry_filters *filters, const char *names,
                              struct filter_chain *chain, struct error *error);
