#include "admin/routes/routes.h"

/* Partitions that are being compacted already are left to it, unless all are. */
static enum err start_compaction(struct request *request)
{
    bool started = false;
    vec_each(topic, &request->topics.list)
        started |= topic_compact(*topic, request->error) == OK;
    return started || request->topics.list.count == 0 ? OK : request->error->code;
}

/* Over partitions, the status that says most: running, then failed, then not run. */
static enum err get_compaction(struct request *request)
{
    static const char *const names[] = {[COMPACTION_NOT_RUN] = "NOT_RUN",
                                        [COMPACTION_RUNNING] = "RUNNING",
                                        [COMPACTION_SUCCESS] = "SUCCESS",
                                        [COMPACTION_ERROR] = "ERROR"};
    static const int weights[] = {[COMPACTION_SUCCESS] = 0,
                                  [COMPACTION_NOT_RUN] = 1,
                                  [COMPACTION_ERROR] = 2,
                                  [COMPACTION_RUNNING] = 3};
    const struct compaction *shown = NULL;
    vec_each(topic, &request->topics.list)
        if (!shown || weights[(*topic)->compaction.status] > weights[shown->status])
            shown = &(*topic)->compaction;
    enum compaction_status status = shown ? shown->status : COMPACTION_NOT_RUN;
    return reply_json(request, json_pack("{ss ss}", "status", names[status], "lastError",
                                         status == COMPACTION_ERROR ? shown->error : ""));
}

/* clang-format off */
const struct route compaction_routes[] = {
    {"PUT", TOPIC_PATH "/compaction", OF_LEDGERS, FOR_ADMIN, .handle = start_compaction,
     .summary = "Start compacting a topic"},
    {"GET", TOPIC_PATH "/compaction", OF_LEDGERS, FOR_ADMIN, .handle = get_compaction,
     .summary = "How a topic's latest compaction has gone"},
    {0},
};
/* clang-format on */
