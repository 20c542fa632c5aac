/* Writes trees in LMDB's format, in new pages at the end of the file, and has them take the place
 * of the latest commit's. That is for emergencies: LMDB cannot be made to let go of a bad page
 * without reading it, nor of a free one without writing it. */
#pragma once

#include "storage/lmdb/internal.h"
#include "storage/lmdb/pages.h"

struct child {
    struct packed_key first;
    size_t page;
};

struct builder {
    struct db *db;
    size_t next_page;
    int status; /* LMDB's, of the first write that has failed */

    /* The tree under way. */
    struct tree tree;
    struct page *page;
    VEC(struct child) children;
};

/* build.c */

/* Each adds an item after the last: a copy of `value`, or the value that has the run at `page`. */
void build_item(struct builder *builder, struct slice key, struct slice value);
void build_item_in_place(struct builder *builder, struct slice key, size_t page, size_t size);

/* Completes the tree. The next item begins another. */
struct tree build_tree(struct builder *builder);

/* Adds an item of the free list. LMDB uses the pages once no snapshot is as old as `commit`. */
void build_free_pages(struct builder *builder, size_t commit, const struct seqset *pages);

/* Completes the free list, and makes it and the snapshot's tables and seal those of the latest
 * commit. That keeps its number, which LMDB has in its lock file too. Until the header is written,
 * the store is as it was. Returns LMDB's status. */
int build_commit(struct builder *builder, const struct scan *scan, const struct snapshot *snapshot);

/* rescue.c */

/* What the tables of records are to hold: each value with its checksum, in order. */
struct rescue {
    VEC(struct db_item) records;
    struct arena values;
};

/* Fills a zeroed rescue from a scan that has listed the records. Returns false if any of the
 * broker's own are lost, or if it cannot tell whose are. */
bool rescue_records(struct rescue *rescue, const struct scan *scan, const struct seal *seal);
void rescue_free(struct rescue *rescue);

/* mend.c */

/* Replaces the index, the data and the free list of the latest commit, by trees of the items that
 * `blocks` has found. With a `rescue`, it replaces the other tables too. The pages in `kept` stay
 * as they are, and it gains those of the blocks. Returns LMDB's status. */
int mend(struct db *db, struct snapshot *snapshot, struct seqset *kept, const struct scan *blocks,
         const struct rescue *rescue);
