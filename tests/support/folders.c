#include "tests/support/folders.h"

#include "broker/metadata/repair.h"

#include <fcntl.h>
#include <unistd.h>

bool folder_has(const char *folder, const char *name)
{
    SCRATCH_TEXT(path) = text_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

bool folder_file_holds(const char *folder, const char *name, const char *text)
{
    struct buffer *content = folder_read(folder, name);
    bool found = content && memmem(content->bytes, content->capacity, text, strlen(text));
    buffer_release(content);
    return found;
}

void folder_flip(const char *folder, const char *name, int64_t offset)
{
    SCRATCH_TEXT(path) = text_format("%s/%s", folder, name);
    uint8_t byte;
    int file = open(path, O_RDWR | O_CLOEXEC);
    cr_assert(pread(file, &byte, 1, offset) == 1 &&
              pwrite(file, &(uint8_t){~byte}, 1, offset) == 1);
    close(file);
}

int64_t journal_byte(int64_t offset)
{
    return journal_disk_size(offset) + offset % JOURNAL_SECTOR;
}

static void collect(void *findings, const char *what)
{
    struct error *all = findings;
    struct error before = *all;
    error_format(all, ERR_STORAGE, "%s%s\n", before.message, what);
}

const char *folder_inspect(const char *folder, const char *to)
{
    static struct error findings;
    struct error error;
    struct inspection *inspection;
    findings = (struct error){0};
    cr_assert(inspection_open(folder, false,
                              &(struct inspection_listener){collect, NULL, &findings}, &inspection,
                              &error) == OK,
              "%s", error.message);
    metadata_repair(inspection);
    cr_assert(inspection_finish(inspection, to ? COPY_WHAT_IS_SOUND : COPY_NOTHING, to, &error) ==
                  OK,
              "%s", error.message);
    inspection_close(inspection);
    return findings.message;
}

const char *folder_refusal(const char *folder)
{
    static struct error error;
    struct world copy;
    struct store *store;
    world_init(&copy, 0);
    folder_copy_store(folder, copy.folder);
    bool opens = store_open(&copy.env, copy.folder, MIB, &store, &error) == OK;
    if (opens)
        store_close(store);
    world_destroy(&copy);
    return opens ? "" : error.message;
}
