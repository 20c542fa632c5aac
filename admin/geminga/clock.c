/* Reading the broker's clock, and moving it. */
#include "admin/geminga/routes.h"

/* This is more than the clock accepts, and little enough to count in milliseconds. */
#define MOST_SECONDS 1e15

struct advance {
    struct http_task http;
    struct clock_waiter waiter;
    struct topic_host *host;
};

static json_t *clock_json(struct topic_host *host)
{
    int64_t now_ms = store_now_ms(host->store);
    int64_t lead_ms = clock_lead_ms(host);
    return json_pack(
        "{sI ss so}", "nowMs", (json_int_t)now_ms, "now", text_of_time(now_ms).text, "aheadSeconds",
        lead_ms % 1000 ? json_real((double)lead_ms / 1000) : json_integer(lead_ms / 1000));
}

static enum err get_clock(struct request *request)
{
    return reply_json(request, clock_json(&request->broker->topics));
}

static void on_arrived(struct clock_waiter *waiter)
{
    http_task_wake(&container_of(waiter, struct advance, waiter)->http);
}

static enum http_progress step(struct http_task *task, struct http_response *response)
{
    struct advance *advance = container_of(task, struct advance, http);
    if (list_is_linked(&advance->waiter.link))
        return HTTP_WAITING;
    *response = http_json(200, clock_json(advance->host));
    return HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct advance *advance = container_of(task, struct advance, http);
    list_remove(&advance->waiter.link);
    free(advance);
}

static enum err advance_clock(struct request *request)
{
    const json_t *given = json_object_get(request->body, "seconds");
    double seconds = json_number_value(given);
    if (!json_is_number(given) || json_object_size(request->body) != 1)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The body must be a number of seconds alone, as in {\"seconds\": 60}");
    if (seconds < 0)
        return request_fail(request, ERR_BAD_REQUEST,
                            "seconds must be 0 or more: the clock never goes back");
    int64_t ms = ((int64_t)((seconds < MOST_SECONDS ? seconds : MOST_SECONDS) * 2000) + 1) / 2;

    struct advance *advance = allocate(sizeof(*advance));
    *advance = (struct advance){
        .http = {.step = step, .release = release},
        .waiter.done = on_arrived,
        .host = &request->broker->topics,
    };
    if (clock_advance(&request->broker->controls->clock, ms, &advance->waiter, request->error) ==
        OK)
        return reply_later(request, &advance->http);
    free(advance);
    return request->error->code;
}

/* clang-format off */
const struct route clock_routes[] = {
    {"GET", "/geminga/v1/clock", OF_BROKER, FOR_SUPER_USER, get_clock, .test_controls = true,
     .summary = "The broker's time, and how far it is ahead"},
    {"POST", "/geminga/v1/clock/advance", OF_BROKER, FOR_SUPER_USER, advance_clock, .test_controls = true,
     .summary = "Move the broker's time forward, and answer when that has taken effect",
     .body = "{\"seconds\": 3600}"},
    {0},
};
/* clang-format on */
