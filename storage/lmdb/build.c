#include "storage/lmdb/build.h"

#define SLOT_SIZE sizeof(uint16_t)

static size_t write_pages(struct builder *builder, struct page *head, int64_t count)
{
    const struct db *db = builder->db;
    head->number = builder->next_page;
    builder->next_page += count;
    if (builder->status == 0)
        builder->status = builder->next_page >= db->map_size / db->page_size
                              ? MDB_MAP_FULL
                              : db_write_at(db, (int64_t)head->number * db->page_size, head,
                                            count * db->page_size);
    return head->number;
}

static void end_page(struct builder *builder)
{
    struct page *page = builder->page;
    if (!page)
        return;
    builder->tree.leaves += page->kind == PAGE_LEAF;
    builder->tree.branches += page->kind == PAGE_BRANCH;
    vec_last(&builder->children)->page = write_pages(builder, page, 1);
    free(page);
    builder->page = NULL;
}

static void begin_page(struct builder *builder, enum page_kind kind, struct slice first)
{
    end_page(builder);
    builder->page = allocate_zeroed(builder->db->page_size);
    *builder->page =
        (struct page){.kind = kind, .lower = sizeof(struct page), .upper = builder->db->page_size};
    struct child child = {0};
    memcpy(&child.first, first.data, first.size);
    vec_push(&builder->children, child);
}

static size_t node_size(size_t key_size, size_t value_size)
{
    size_t size = sizeof(struct node_head) + key_size + value_size;
    return size + size % 2;
}

static void add_node(struct page *page, struct node_head head, const void *key, struct slice value)
{
    page->upper -= node_size(head.key_size, value.size);
    memcpy((uint8_t *)page + page->lower, &page->upper, SLOT_SIZE);
    page->lower += SLOT_SIZE;
    uint8_t *at = mempcpy((uint8_t *)page + page->upper, &head, sizeof(head));
    at = mempcpy(at, key, head.key_size);
    if (value.size > 0)
        memcpy(at, value.data, value.size);
}

static void add_to_leaf(struct builder *builder, struct slice key, size_t size, uint16_t flags,
                        struct slice content)
{
    const struct page *page = builder->page;
    if (!page || page->lower + SLOT_SIZE + node_size(key.size, content.size) > page->upper)
        begin_page(builder, PAGE_LEAF, key);
    add_node(builder->page, (struct node_head){size, flags, key.size}, key.data, content);
    builder->tree.items++;
}

void build_item_in_place(struct builder *builder, struct slice key, size_t page, size_t size)
{
    builder->tree.overflows += pages_for(size, builder->db->page_size);
    add_to_leaf(builder, key, size, NODE_OVERFLOW, slice_of(&page, sizeof(page)));
}

void build_item(struct builder *builder, struct slice key, struct slice value)
{
    int64_t page_size = builder->db->page_size;
    /* LMDB can split a leaf only if any two of its nodes fit in one. */
    if (2 * (SLOT_SIZE + node_size(key.size, value.size)) <= page_size - sizeof(struct page)) {
        add_to_leaf(builder, key, value.size, 0, value);
        return;
    }
    int64_t run = pages_for(value.size, page_size);
    struct page *head = allocate_zeroed(run * page_size);
    *head = (struct page){.kind = PAGE_OVERFLOW, .run = run};
    memcpy(head + 1, value.data, value.size);
    build_item_in_place(builder, key, write_pages(builder, head, run), value.size);
    free(head);
}

/* The children are shared out evenly, since LMDB takes no branch with only one. */
static void add_level(struct builder *builder)
{
    struct child *below = builder->children.items;
    size_t count = builder->children.count;
    size_t most =
        (builder->db->page_size - sizeof(struct page)) / (SLOT_SIZE + node_size(KEY_SIZE, 0));
    size_t branches = (count + most - 1) / most;
    memset(&builder->children, 0, sizeof(builder->children));
    for (size_t i = 0; i < count; i++) {
        bool is_first = i == 0 || i * branches / count == builder->children.count;
        if (is_first)
            begin_page(builder, PAGE_BRANCH, slice_of(&below[i].first, KEY_SIZE));
        struct node_head head = {below[i].page, below[i].page >> 32, is_first ? 0 : KEY_SIZE};
        add_node(builder->page, head, &below[i].first, (struct slice){0});
    }
    end_page(builder);
    free(below);
}

struct tree build_tree(struct builder *builder)
{
    end_page(builder);
    for (builder->tree.depth = builder->children.count > 0; builder->children.count > 1;
         builder->tree.depth++)
        add_level(builder);
    struct tree tree = builder->tree;
    tree.root = builder->children.count > 0 ? builder->children.items->page : NO_PAGE;
    vec_free(&builder->children);
    builder->tree = (struct tree){0};
    return tree;
}

void build_free_pages(struct builder *builder, size_t commit, const struct seqset *pages)
{
    size_t count = pages->count;
    size_t *list = allocate((count + 1) * sizeof(*list)), *at = list + count;
    list[0] = count;
    seqset_each(page, pages)
        *at-- = page;
    build_item(builder, slice_of(&commit, sizeof(commit)),
               slice_of(list, (count + 1) * sizeof(*list)));
    free(list);
}

static void update_named(const struct scan *scan, struct page *list, const char *name,
                         uint16_t flags, const void *value, size_t size)
{
    uint8_t *place = page_named_value(scan->page_size, list, name, flags, size);
    if (place)
        memcpy(place, value, size);
}

static int replace_header(struct db *db, const struct file_header *header)
{
    int status = db_sync(db);
    if (status != 0)
        return status;
    pthread_mutex_lock(&db->header_lock);
    status = db_write_at(db, (int64_t)(header->commit % HEADER_PAGES) * db->page_size, header,
                         sizeof(*header));
    pthread_mutex_unlock(&db->header_lock);
    return status ?: db_sync(db);
}

int build_commit(struct builder *builder, const struct scan *scan, const struct snapshot *snapshot)
{
    struct file_header header = snapshot->header;
    header.free = build_tree(builder);
    header.free.page_size = snapshot->header.free.page_size;
    header.free.flags = snapshot->header.free.flags;

    struct page *list = page_read(scan, header.main.root);
    if (!list)
        return MDB_CORRUPTED;
    uint8_t seal[SEAL_SIZE];
    seal_encode(&snapshot->seal, seal);
    update_named(scan, list, SEAL_KEY, 0, seal, sizeof(seal));
    for (int table = 0; table < TABLE_COUNT; table++)
        update_named(scan, list, table_name(table), NODE_TREE, &snapshot->tables[table],
                     sizeof(struct tree));
    header.main.root = write_pages(builder, list, 1);
    header.last_page = header.main.root;
    free(list);
    return builder->status ?: replace_header(builder->db, &header);
}
