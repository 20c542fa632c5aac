/* A reset returns to the state just after the start. The broker starts over in place, so nothing
 * can be left behind, and the init file is applied again. */
#include "admin/geminga/routes.h"

#include "admin/router/router.h"

struct reset {
    struct broker_reset order;
    const struct router *router;
    struct list callers;
};

/* Callers who ask while a reset is under way share it. It goes on even if they all leave. */
struct caller {
    struct http_task task;
    struct list link; /* unlinked once it is over */
    const struct stream *stream;
    struct error outcome;
};

static bool spares(struct broker_reset *order, const struct stream *stream)
{
    list_each(struct caller, caller, &container_of(order, struct reset, order)->callers, link)
        if (caller->stream == stream)
            return true;
    return http_is_at_rest(stream);
}

static void move_callers(struct list *from, struct list *to)
{
    for (struct caller *caller; (caller = list_pop(from, struct caller, link));)
        list_push(to, &caller->link);
}

void reset_answer(struct list *callers, const struct error *outcome)
{
    for (struct caller *caller; (caller = list_pop(callers, struct caller, link));) {
        caller->outcome = *outcome;
        http_task_wake(&caller->task);
    }
}

static void done(struct broker_reset *order, const struct error *reset_outcome)
{
    struct reset *reset = container_of(order, struct reset, order);
    struct error outcome = *reset_outcome;
    struct error error;
    if (!outcome.code && reset->router->hooks->restore_setup(reset->router, &error) != OK)
        error_format(&outcome, ERR_SYSTEM,
                     "The broker is reset, but has only part of its init file: %s", error.message);
    struct late_setup *late = outcome.code ? NULL : reset->router->late_setup;
    if (late) {
        late->is_pending = true;
        move_callers(&reset->callers, &late->reset_callers);
    }
    reset_answer(&reset->callers, &outcome);
    free(reset);
}

static enum http_progress step(struct http_task *task, struct http_response *part)
{
    struct caller *caller = container_of(task, struct caller, task);
    if (list_is_linked(&caller->link))
        return HTTP_WAITING;
    *part =
        caller->outcome.code ? http_error(&caller->outcome) : (struct http_response){.status = 204};
    return HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct caller *caller = container_of(task, struct caller, task);
    list_remove(&caller->link);
    free(caller);
}

static enum err begin(struct request *request)
{
    struct reset *reset = allocate(sizeof(*reset));
    *reset = (struct reset){{spares, done}, .router = request->router};
    list_init(&reset->callers);
    enum err err = broker_reset(request->broker, &reset->order, request->error);
    if (err)
        free(reset);
    else if (request->router->late_setup)
        move_callers(&request->router->late_setup->reset_callers, &reset->callers);
    return err;
}

static enum err reset_broker(struct request *request)
{
    if (!request->broker->reset)
        TRY(begin(request));
    struct caller *caller = allocate(sizeof(*caller));
    *caller = (struct caller){.task = {.step = step, .release = release},
                              .stream = request->http->stream};
    list_push(&container_of(request->broker->reset, struct reset, order)->callers, &caller->link);
    return reply_later(request, &caller->task);
}

/* A reset refuses changes, since a stream of them would always leave a commit to wait for. */
bool reset_admits(const struct route *route)
{
    return route->handle == reset_broker || text_equal(route->method, "GET");
}

/* clang-format off */
const struct route reset_routes[] = {
    {"POST", "/geminga/v1/reset", OF_BROKER, FOR_SUPER_USER, reset_broker, .test_controls = true,
     .summary = "Return to the state just after the start, init file included"},
    {0},
};
/* clang-format on */
