/* Starting a compaction, and asking how it has gone. */
#include "admin/pulsar/routes.h"

/* Partitions that are being compacted already are skipped. The request fails if all of them are. */
static enum err start_compaction(struct request *request)
{
    bool started = false;
    vec_each(topic, &request->topics.list)
        started |= topic_compact(*topic, request->error) == OK;
    return started || request->topics.list.count == 0 ? OK : request->error->code;
}

/* Of several partitions, the status that says most is shown: running, then failed, then not run. */
static enum err get_compaction(struct request *request)
{
    static const int weights[] = {
        [PROCESS_SUCCESS] = 0, [PROCESS_NOT_RUN] = 1, [PROCESS_ERROR] = 2, [PROCESS_RUNNING] = 3};
    const struct compaction *shown = NULL;
    vec_each(topic, &request->topics.list)
        if (!shown || weights[topic_compaction(*topic)->status] > weights[shown->status])
            shown = topic_compaction(*topic);
    enum process_state status = shown ? shown->status : PROCESS_NOT_RUN;
    return reply_json(request, json_pack("{ss ss}", "status", process_state_name(status),
                                         "lastError", status == PROCESS_ERROR ? shown->error : ""));
}

/* clang-format off */
const struct route compaction_routes[] = {
    {"PUT", TOPIC_PATH "/compaction", OF_PERSISTENT_TOPICS, FOR_ADMIN, start_compaction, .not_on_shadow = true,
     .summary = "Start compacting a topic"},
    {"GET", TOPIC_PATH "/compaction", OF_PERSISTENT_TOPICS, FOR_ADMIN, get_compaction,
     .summary = "How a topic's latest compaction has gone"},
    {0},
};
/* clang-format on */
