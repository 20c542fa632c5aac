#include "base/file.h"

#include "base/text.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (64 * MIB)

static enum err failed(struct error *error, const char *action, const char *path)
{
    return error_set(error, ERR_SYSTEM, "Cannot %s %s: %s", action, path, strerror(errno));
}

enum err file_sync_folder(const char *path, struct error *error)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return failed(error, "open the folder", path);
    /* Some shared-folder file systems cannot sync a folder, and say EINVAL. */
    enum err err = fsync(folder) == 0 || errno == EINVAL ? OK : failed(error, "sync", path);
    close(folder);
    return err;
}

/* Whoever made the folder may have failed, or been killed, before syncing its name. One whose
 * parent cannot be written to was not made here. */
static enum err sync_name(const char *path, struct error *error)
{
    SCRATCH_TEXT(parent) = text_format("%s/..", path);
    return access(parent, R_OK | W_OK) == 0 ? file_sync_folder(parent, error) : OK;
}

static struct short_text user_text(uid_t id)
{
    char strings[1024];
    struct passwd entry, *found = NULL;
    getpwuid_r(id, &entry, strings, sizeof(strings), &found);
    return found ? text_short("%s (%u)", found->pw_name, id) : text_short("the user %u", id);
}

enum err file_check_writable(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 ||
        access(path, R_OK | W_OK | (S_ISDIR(status.st_mode) ? X_OK : 0)) == 0)
        return OK;
    if (errno != EACCES)
        return failed(error, "write to", path);
    if (status.st_uid == geteuid())
        return error_set(error, ERR_SYSTEM,
                         "Permission denied: %s has the mode %03o. Run `chmod -R u+rwX` on it",
                         path, status.st_mode & 0777);
    return error_set(error, ERR_SYSTEM,
                     "Permission denied: %s belongs to %s, with the mode %03o, and Geminga runs as "
                     "%s. Run `chown -R %u` on it, or run Geminga as its owner, which in a compose "
                     "file is `user: \"%u\"`",
                     path, user_text(status.st_uid).text, status.st_mode & 0777,
                     user_text(geteuid()).text, geteuid(), status.st_uid);
}

static enum err make_folders(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return sync_name(path, error);
    SCRATCH_TEXT(copy) = text_copy(path);
    const char *parent = dirname(copy);
    enum err err = make_folders(parent, 0777, error);
    if (!err && mkdir(path, mode) != 0) {
        err = failed(error, "create the folder", path);
        if (errno == EACCES && file_check_writable(parent, error) != OK)
            error_prefix(error, "Cannot create the folder %s", path);
    }
    if (!err)
        err = file_sync_folder(parent, error);
    return err;
}

enum err file_make_folders(const char *path, struct error *error)
{
    return make_folders(path, 0700, error);
}

enum err file_make_parents(const char *path, struct error *error)
{
    SCRATCH_TEXT(copy) = text_copy(path);
    return make_folders(dirname(copy), 0777, error);
}

enum err file_check_readable(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return failed(error, "read", path);
    errno = EISDIR;
    return S_ISDIR(status.st_mode) ? failed(error, "read", path) : OK;
}

enum err file_take_after(const char *path, const char *like, struct error *error)
{
    struct stat model;
    if (stat(like, &model) != 0)
        return failed(error, "read", like);
    /* A file system without modes or owners refuses, and then there is nothing to keep. */
    if ((chmod(path, model.st_mode & 0770) != 0 ||
         (geteuid() == 0 && chown(path, model.st_uid, model.st_gid) != 0)) &&
        errno != EPERM && errno != ENOTSUP && errno != EINVAL)
        return failed(error, "set the mode of", path);
    return OK;
}

enum err file_replace(const char *path, const char *text, struct error *error)
{
    SCRATCH_TEXT(draft) = text_format("%s.%d.tmp", path, (int)getpid());
    FILE *file = fopen(draft, "we");
    bool written = file && fputs(text, file) >= 0;
    written &= file && fclose(file) == 0;
    enum err err = written && rename(draft, path) == 0 ? OK : failed(error, "write", path);
    if (err)
        unlink(draft);
    return err;
}

enum err file_read(const char *path, char **content, size_t *size, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return failed(error, "read", path);
    VEC(char) bytes = {0};
    do {
        vec_reserve(&bytes, 4 * KIB + 1);
        bytes.count += fread(bytes.items + bytes.count, 1, 4 * KIB, file);
    } while (!feof(file) && !ferror(file) && bytes.count <= LARGEST_FILE);
    if (bytes.count > LARGEST_FILE)
        errno = EFBIG;
    enum err err = feof(file) ? OK : failed(error, "read", path);
    fclose(file);
    if (err) {
        vec_free(&bytes);
        return err;
    }
    bytes.items[bytes.count] = '\0';
    *content = bytes.items;
    *size = bytes.count;
    return OK;
}

bool file_read_at(int file, int64_t offset, size_t size, void *out)
{
    for (size_t done = 0; done < size;) {
        errno = ENODATA;
        ssize_t got = pread(file, (char *)out + done, size - done, offset + (int64_t)done);
        if (got <= 0 && errno != EINTR)
            return false;
        done += max(got, 0);
    }
    return true;
}

bool file_write_at(int file, int64_t offset, size_t size, const void *bytes)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote =
            pwrite(file, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += max(wrote, 0);
    }
    return true;
}

char *file_temporary_pattern(void)
{
    return text_format("%s/geminga-XXXXXX", variable_given("TMPDIR") ?: "/tmp");
}
