/* Starting an offload, and asking how it has gone. */
#include "admin/pulsar/routes.h"

static enum err start_offload(struct request *request)
{
    if (!json_is_given(request->body))
        return request_fail(request, ERR_BAD_REQUEST,
                            "messageId is null: the body must have a ledgerId and an entryId");
    struct target target = TRY_TARGET(request);
    return offload_request(request->broker->offload, request->topic, target.position,
                           request->error);
}

static enum err get_offload(struct request *request)
{
    const struct offload_status *status = topic_offload_status(request->topic);
    const struct managed_ledger *ml = topic_ml(request->topic);
    struct position first =
        status->state == PROCESS_SUCCESS
            ? managed_ledger_position(ml, max(status->end, managed_ledger_first(ml)))
            : (struct position){-1, -1};
    return reply_json(request,
                      json_pack("{ss so so}", "status", process_state_name(status->state),
                                "lastError", json_of_text(status->error ? status->error : ""),
                                "firstUnoffloadedMessage", message_id_json(first, -1)));
}

/* clang-format off */
const struct route offload_routes[] = {
    {"PUT", TOPIC_PATH "/offload", OF_PERSISTENT_TOPIC, FOR_ADMIN, start_offload, .not_on_shadow = true,
     .summary = "Offload the closed ledgers before a message",
     .body = "{\"ledgerId\":12,\"entryId\":0}"},
    {"GET", TOPIC_PATH "/offload", OF_PERSISTENT_TOPIC, FOR_ADMIN, get_offload,
     .summary = "How offloading has gone, or the last error in reading what was offloaded"},
    {0},
};
/* clang-format on */
