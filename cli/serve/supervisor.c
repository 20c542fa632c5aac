#include "cli/serve/supervisor.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Docker and Podman name an anonymous volume with this many hexadecimal digits. */
#define ANONYMOUS_NAME_SIZE 64

bool in_container(void)
{
    const char *value = getenv("GEMINGA_CONTAINER");
    return value && text_equal(value, "1");
}

/* Does the work of sd_notify(3), which is one datagram. */
static void notify_systemd(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = strlen(path);
    if (size >= sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, size + 1);
    if (*path == '@')
        address.sun_path[0] = '\0';
    int descriptor = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (descriptor < 0)
        return;
    if (sendto(descriptor, "READY=1", strlen("READY=1"), MSG_DONTWAIT, (struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + size) < 0)
        log_warn("Cannot tell systemd that the broker is ready: %s", strerror(errno));
    close(descriptor);
}

/* Testcontainers and Quarkus wait for one or another of these, at every start. */
static void print_pulsar_lines(const struct broker *broker)
{
    printf("HTTP Service started at %s\n"
           "messaging service is ready, cluster=%s\n"
           "Created namespace public/default\n"
           "Successfully updated the policies on namespace public/default\n",
           broker_url(broker, SCHEME_HTTP) ?: broker_url(broker, SCHEME_HTTPS),
           broker->settings->cluster_name);
    fflush(stdout);
}

/* Leaves the web URL for the image's health check, which assumes the usual port if it cannot be
 * written. */
static void leave_web_url(const struct settings *settings)
{
    SCRATCH_TEXT(url) =
        settings->web_port >= 0
            ? scheme_url(SCHEME_HTTP, settings->bind_address, settings->web_port)
            : scheme_url(SCHEME_HTTPS, settings->bind_address, settings->access.web_port_tls);
    struct error error;
    file_replace("/tmp/geminga.url", url, &error);
}

void supervisor_note_worker(const char *trouble)
{
    static const char path[] = "/tmp/geminga-worker.trouble";
    if (in_container() && trouble)
        file_replace(path, trouble, &(struct error){0});
    else if (in_container())
        unlink(path);
}

static bool is_anonymous_volume(const char *source)
{
    const char *end = strrchr(source, '/'), *name = end;
    if (!end || !text_equal(end, "/_data"))
        return false;
    while (name > source && name[-1] != '/')
        name--;
    return end - name == ANONYMOUS_NAME_SIZE &&
           strspn(name, "0123456789abcdef") == ANONYMOUS_NAME_SIZE;
}

/* Returns what `folder` is on if that goes when the container does, and NULL if it lasts. */
static const char *passing_home_of(const char *folder, FILE *mounts)
{
    static const char own[] = "the container's own file system";
    const char *home = own;
    size_t longest = 0, capacity = 0;
    char *line = NULL, source[1024], target[1024];
    while (getline(&line, &capacity, mounts) > 0) {
        if (sscanf(line, "%*s %*s %*s %1023s %1023s", source, target) != 2)
            continue;
        bool root = text_equal(target, "/");
        const char *rest = root ? folder : text_after(folder, target);
        if (!rest || (*rest && *rest != '/') || strlen(target) < longest)
            continue;
        longest = strlen(target);
        home = root                          ? own
               : strstr(line, " - tmpfs ")   ? "a file system in memory"
               : is_anonymous_volume(source) ? "an anonymous volume"
                                             : NULL;
    }
    free(line);
    return home;
}

static void warn_unless_on_volume(const char *data_dir)
{
    FILE *mounts = platform_open_mounts();
    if (!mounts)
        return;
    SCRATCH_TEXT(folder) = realpath(data_dir, NULL);
    const char *home = folder ? passing_home_of(folder, mounts) : NULL;
    if (home)
        log_warn(
            "ALL MESSAGES WILL BE LOST WITH THIS CONTAINER. %s is not on a volume that outlasts "
            "the container, but on %s. To keep them, mount one there. The volumes of ZooKeeper "
            "and of bookies hold nothing",
            folder, home);
    fclose(mounts);
}

void supervisor_announce(const struct broker *broker, const char *data_dir)
{
    const char *notify_socket = getenv("NOTIFY_SOCKET");
    if (notify_socket)
        notify_systemd(notify_socket);
    if (in_container()) {
        if (data_dir)
            warn_unless_on_volume(data_dir);
        leave_web_url(broker->settings);
        print_pulsar_lines(broker);
    }
}

/* A thread can wait on any kind of file, which the loop cannot. */
static void *await_end_of_stdin(UNUSED void *argument)
{
    char bytes[512];
    for (ssize_t size = 1; size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));) {
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        size = read(STDIN_FILENO, bytes, sizeof(bytes));
    }
    kill(getpid(), SIGTERM);
    return NULL;
}

void supervisor_stop_with_stdin(void)
{
    pthread_t thread;
    INVARIANT(pthread_create(&thread, NULL, await_end_of_stdin, NULL) == 0);
    pthread_detach(thread);
}
