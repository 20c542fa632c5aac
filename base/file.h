/* Blocking file operations, for start-up. */
#pragma once

#include "base/error.h"

/* Creates `path`, closed to all but this user, and its missing parents, durably. */
enum err file_make_folders(const char *path, struct error *error);

/* Creates the missing parents of `path`, with the usual mode. */
enum err file_make_parents(const char *path, struct error *error);

/* Makes the names in a folder survive a power loss. */
enum err file_sync_folder(const char *path, struct error *error);

/* Fails, naming the owner, this user and the cure, if `path` exists and cannot be written to. */
enum err file_check_writable(const char *path, struct error *error);

/* Fails unless `path` can be read, and is no folder. */
enum err file_check_readable(const char *path, struct error *error);

/* Gives `path` the mode of `like` for its owner and group and, if this is root, those two too. */
enum err file_take_after(const char *path, const char *like, struct error *error);

/* Readers of `path` see all of `text`, or the file as it was. */
enum err file_replace(const char *path, const char *text, struct error *error);

/* Reads a whole file into memory that the caller frees, with a NUL after its `*size` bytes. */
enum err file_read(const char *path, char **content, size_t *size, struct error *error);

/* False if any of the bytes is unreadable, or missing. Either sets errno. Any thread may call it.
 */
bool file_read_at(int file, int64_t offset, size_t size, void *out);

/* Writes all the bytes, or returns false with errno set. Any thread may call it. */
bool file_write_at(int file, int64_t offset, size_t size, const void *bytes);

/* A pattern for mkstemp() or mkdtemp() in TMPDIR, which the caller frees. */
char *file_temporary_pattern(void);
