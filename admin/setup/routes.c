#include "admin/setup/internal.h"

#include "broker/dry_run.h"

#define MOST_WAITS 200

static enum err export_setup(struct request *request)
{
    static const char *const formats[] = {"json", "yaml", NULL};
    int yaml = false;
    TRY(request_query_choice(request, "format", formats, &yaml));
    const struct fence *fence = map_first(&request->registry->fences.by_name);
    if (fence)
        return fence_refuse(fence, request->error);
    json_auto_t *setup = setup_export(request->broker);
    if (!yaml)
        return reply_json(request, json_incref(setup));
    request->response = http_text(200, "application/yaml", setup_to_yaml(setup));
    return OK;
}

/* The task waits for a moment when a dry run is a true copy. It then rehearses and applies in one
 * turn, so that nothing can come between the two. */
struct apply_task {
    struct http_task task;
    struct store_waiter waiter;
    const struct router *router;
    struct broker *broker;
    struct setup *setup;
    bool dry_run;
    int waits;
};

static void on_committed(struct store_waiter *waiter)
{
    http_task_wake(&container_of(waiter, struct apply_task, waiter)->task);
}

static enum err apply(const struct apply_task *task, json_t *changes, struct error *error)
{
    if (!dry_run_is_current(task->broker))
        return error_set(
            error, ERR_UNAVAILABLE,
            "Others keep changing the broker's set-up. Nothing was applied: try again");
    if (setup_rehearse(task->setup, task->router, task->broker, task->dry_run ? changes : NULL,
                       error) != OK) {
        /* Another route's 404 or 403 would say something else here. */
        if (error->code != ERR_STORAGE)
            error->code = ERR_BAD_REQUEST;
        return error->code;
    }
    return task->dry_run ? OK
                         : setup_apply(task->setup, task->router, task->broker, changes, error);
}

static enum http_progress step(struct http_task *http_task, struct http_response *part)
{
    struct apply_task *task = container_of(http_task, struct apply_task, task);
    if (list_is_linked(&task->waiter.link))
        return HTTP_WAITING;
    if (!dry_run_is_current(task->broker) && task->waits++ < MOST_WAITS) {
        store_wait(task->broker->store, &task->waiter);
        return HTTP_WAITING;
    }
    struct error error;
    json_auto_t *changes = json_array();
    *part = apply(task, changes, &error) == OK
                ? http_json(200, json_pack("{sO}", "changes", changes))
                : http_error(&error);
    return HTTP_DONE;
}

static void release(struct http_task *http_task)
{
    struct apply_task *task = container_of(http_task, struct apply_task, task);
    list_remove(&task->waiter.link);
    setup_free(task->setup);
    free(task);
}

/* The broker reads no file for a caller. One who deploys these things itself says so. */
static enum err check_document(const struct setup *setup, bool skip_functions, struct error *error)
{
    static const char *const deployed[] = {DEPLOYED_KEYS, NULL};
    if (setup_is_empty(setup))
        return error_set(error, ERR_BAD_REQUEST, "The document is empty");
    node_each(namespace, skip_functions ? NULL : node_get(setup->root, "namespaces"))
        for (const char *const *key = deployed; *key; key++) {
            const struct node *section = node_get(namespace, *key);
            if (node_is_given(section) && (section->first || section->kind != NODE_MAP))
                return node_fail(
                    section, error,
                    "This route sets up no %s, since their files are the caller's. Use "
                    "`geminga admin apply`, or leave them out with skipFunctions=true",
                    *key);
        }
    return OK;
}

static enum err apply_setup(struct request *request)
{
    bool dry_run = false, skip_functions = false, skip_messages = false;
    struct setup *setup;
    TRY(request_flag(request, "dryRun", &dry_run));
    TRY(request_flag(request, "skipFunctions", &skip_functions));
    TRY(request_flag(request, "skipMessages", &skip_messages));
    TRY(setup_parse(request->http->body, &setup, request->error));
    if (check_document(setup, skip_functions, request->error) != OK) {
        setup_free(setup);
        return request->error->code;
    }
    if (skip_messages)
        setup_hold_messages(setup);
    struct apply_task *task = allocate(sizeof(*task));
    *task = (struct apply_task){
        .task = {.step = step, .release = release},
        .waiter.done = on_committed,
        .router = request->router,
        .broker = request->broker,
        .setup = setup,
        .dry_run = dry_run,
    };
    return reply_later(request, &task->task);
}

/* clang-format off */
const struct route setup_routes[] = {
    {"GET", "/geminga/v1/setup", OF_BROKER, FOR_SUPER_USER, export_setup,
     .summary = "The broker's set-up, in the form of an init file", .query = "format:string"},
    {"POST", "/geminga/v1/setup", OF_BROKER, FOR_SUPER_USER, apply_setup, .raw_body = true,
     .summary = "Apply an init file, in YAML or JSON: all of it or, at a mistake, none",
     .query = "dryRun:boolean skipFunctions:boolean skipMessages:boolean", .largest_body = LARGEST_SETUP,
     .body = "{\"topics\": {\"orders\": {\"partitions\": 4, \"subscriptions\": [\"billing\"]}}}"},
    {0},
};
/* clang-format on */
