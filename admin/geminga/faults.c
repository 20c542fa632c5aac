/* Adding, listing and clearing faults, and those that strike HTTP calls. */
#include "admin/geminga/routes.h"

#define FAULTS_PATH "/geminga/v1/faults"

static struct faults *faults_of(const struct request *request)
{
    return &request->broker->controls->faults;
}

bool fault_answers(struct request *request)
{
    const char *route = request->route->path;
    enum fault_kind kind = text_after(route, "/lookup/")  ? FAULT_FAIL_LOOKUP
                           : text_after(route, "/admin/") ? FAULT_FAIL_ADMIN
                                                          : 0;
    struct fault_target target = {
        .topic = request->name.full,
        .method = request->route->method,
        .path = request->http->target,
    };
    const struct fault *fault = faults_strike(faults_of(request), kind, target);
    if (!fault)
        return false;
    fault_error(fault, request->error);
    request->response = http_error(request->error);
    if (fault->status)
        request->response.status = (int)fault->status;
    return true;
}

static enum err add_fault(struct request *request)
{
    struct fault *fault;
    TRY(faults_add(faults_of(request), request->body, &fault, request->error));
    return reply_json(request, fault_to_json(fault));
}

static enum err list_faults(struct request *request)
{
    json_t *list = json_array();
    list_each(struct fault, fault, &faults_of(request)->all, link)
        json_array_append_new(list, fault_to_json(fault));
    return reply_json(request, json_pack("{so}", "faults", list));
}

static enum err clear_faults(struct request *request)
{
    faults_clear(faults_of(request));
    return OK;
}

/* Shows the fault that the path names or, for DELETE, clears it. */
static enum err on_fault(struct request *request)
{
    int64_t id = TRY_PATH_INT(request, "id");
    struct fault *fault = faults_get(faults_of(request), id);
    if (!fault)
        return request_fail(request, ERR_NOT_FOUND, "There is no fault %" PRId64, id);
    if (text_equal(request->route->method, "GET"))
        return reply_json(request, fault_to_json(fault));
    fault_remove(fault);
    return OK;
}

/* clang-format off */
const struct route fault_routes[] = {
    {"GET", FAULTS_PATH, OF_BROKER, FOR_SUPER_USER, list_faults, .test_controls = true,
     .summary = "List the faults, with their hits so far"},
    {"POST", FAULTS_PATH, OF_BROKER, FOR_SUPER_USER, add_fault, .test_controls = true,
     .summary = "Add a fault", .body = "{\"kind\": \"lose_receipt\", \"topic\": \"orders\", \"count\": 1}"},
    {"DELETE", FAULTS_PATH, OF_BROKER, FOR_SUPER_USER, clear_faults, .test_controls = true,
     .summary = "Clear every fault"},
    {"GET", FAULTS_PATH "/{id}", OF_BROKER, FOR_SUPER_USER, on_fault, .test_controls = true,
     .summary = "Show a fault"},
    {"DELETE", FAULTS_PATH "/{id}", OF_BROKER, FOR_SUPER_USER, on_fault, .test_controls = true,
     .summary = "Clear a fault"},
    {0},
};
/* clang-format on */
