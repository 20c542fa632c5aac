#include "base/io/child.h"

#include "base/io/internal.h"

#include <unistd.h>

struct child {
    struct loop *loop;
    const struct child_handler *handler;
    void *owner;
    uv_process_t process;
    uv_pipe_t input, output;
    int open_handles;
    uv_write_t write;
    char *input_text;
    char scratch[4 * KIB], line[4 * KIB];
    size_t line_size;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;
    if (--child->open_handles > 0)
        return;
    free(child->input_text);
    free(child);
}

void child_abandon(struct child *child)
{
    uv_handle_t *handles[] = {(uv_handle_t *)&child->process, (uv_handle_t *)&child->input,
                              (uv_handle_t *)&child->output};
    child->open_handles = LENGTH(handles);
    for (size_t i = 0; i < LENGTH(handles); i++) {
        handles[i]->data = child;
        uv_close(handles[i], on_handle_closed);
    }
}

static void take_output(struct child *child, ssize_t size)
{
    loop_read_clocks(child->loop);
    for (ssize_t i = 0; i < size; i++) {
        if (child->scratch[i] == '\n') {
            child->line[child->line_size] = '\0';
            child->line_size = 0;
            child->handler->on_line(child->owner, child->line);
        } else if (child->line_size < sizeof(child->line) - 1) {
            child->line[child->line_size++] = child->scratch[i];
        }
    }
}

static void lend_scratch(uv_handle_t *handle, UNUSED size_t wanted, uv_buf_t *buffer)
{
    struct child *child = container_of(handle, struct child, output);
    *buffer = uv_buf_init(child->scratch, sizeof(child->scratch));
}

static void on_output(uv_stream_t *stream, ssize_t size, UNUSED const uv_buf_t *buffer)
{
    if (size < 0)
        uv_read_stop(stream);
    take_output(container_of(stream, struct child, output), size);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = container_of(process, struct child, process);
    /* Its last words may not have been read yet. */
    uv_os_fd_t output;
    INVARIANT(uv_fileno((uv_handle_t *)&child->output, &output) == 0);
    for (ssize_t size = 1; size > 0;) {
        size = read(output, child->scratch, sizeof(child->scratch));
        take_output(child, size);
    }
    child->handler->on_exit(child->owner, (int)status, signal);
    child_abandon(child);
}

enum err child_start(struct loop *loop, const char *const *words, const char *input,
                     const struct child_handler *handler, void *owner, struct child **started,
                     struct error *error)
{
    struct child *child = allocate(sizeof(*child));
    *child = (struct child){loop, handler, owner, .input_text = text_copy(input)};
    uv_pipe_init(&loop->uv, &child->input, false);
    uv_pipe_init(&loop->uv, &child->output, false);
    uv_stdio_container_t files[] = {
        {UV_CREATE_PIPE | UV_READABLE_PIPE, .data.stream = (uv_stream_t *)&child->input},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&child->output},
        {UV_INHERIT_FD, .data.fd = STDERR_FILENO},
    };
    uv_process_options_t options = {
        .exit_cb = on_process_exit,
        .file = words[0],
        .args = (char **)words,
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = LENGTH(files),
        .stdio = files,
    };
    int status = uv_spawn(&loop->uv, &child->process, &options);
    if (status < 0) {
        child_abandon(child);
        return error_set(error, ERR_SYSTEM, "Cannot run %s: %s", words[0], uv_strerror(status));
    }
    /* A child that does not take its input has ended, and on_exit tells of that. */
    uv_buf_t text = uv_buf_init(child->input_text, strlen(input));
    uv_write(&child->write, (uv_stream_t *)&child->input, &text, 1, NULL);
    uv_read_start((uv_stream_t *)&child->output, lend_scratch, on_output);
    *started = child;
    return OK;
}

void child_signal(struct child *child, int signal)
{
    uv_process_kill(&child->process, signal);
}
