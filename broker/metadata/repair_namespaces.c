/* Clusters, tenants, namespaces and families. One that is lost is rebuilt for what lies in it. */
#include "broker/metadata/internal.h"

/* Lost policies become unlimited retention, so that nothing is trimmed before an operator looks. */
#define KEEP_ALL "{\"retention\":{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}}"

static void need_tenant(struct repair *repair, const char *name)
{
    if (repair_find(repair, RECORD_TENANT, 0, name))
        return;
    inspection_report(repair->inspection,
                      "Tenant %s has no record. It is made anew, without admin roles", name);
    json_t *json =
        json_pack("{ss s{sO}}", "name", name, "info", "allowedClusters", repair->clusters);
    repair_enrol(repair, repair_rebuild(repair, RECORD_TENANT, 0, json));
}

static void need_namespace(struct repair *repair, const char *name)
{
    if (repair_find(repair, RECORD_NAMESPACE, 0, name))
        return;
    inspection_report(
        repair->inspection,
        "Namespace %s has no record. It is made anew, with unlimited retention as its only policy",
        name);
    json_t *json = json_pack("{ss ss# so}", "name", name, "tenant", name, (int)strcspn(name, "/"),
                             "policies", json_of_literal(KEEP_ALL));
    repair_namespace(repair, repair_rebuild(repair, RECORD_NAMESPACE, 0, json));
}

void need_family(struct repair *repair, const struct topic_name *topic)
{
    struct repair_record *family = repair_find(repair, RECORD_FAMILY, 0, topic->base);
    if (!family) {
        inspection_report(repair->inspection,
                          "Topic %s has no record of its policies. It gets unlimited retention",
                          topic->base);
        family = repair_rebuild(repair, RECORD_FAMILY, 0,
                                json_pack("{ss ss si so}", "name", topic->base, "namespace",
                                          topic->namespace, "partitions", 0, "policies",
                                          json_of_literal(KEEP_ALL)));
        repair_family(repair, family);
    }
    int64_t partitions = json_int_at(family->json, "partitions");
    if (topic->scalable || topic->partition < (family->rebuilt ? partitions : max(partitions, 1)))
        return;
    if (!family->rebuilt)
        inspection_report(repair->inspection, "%s is beyond its topic's partitions", topic->full);
    json_put_int(family->json, "partitions", topic->partition + 1);
    family->changed = true;
}

void repair_cluster(struct repair *repair, struct repair_record *record)
{
    if (repair_enrol(repair, record))
        json_array_append_new(repair->clusters, json_string(record->name));
}

void repair_tenant(struct repair *repair, struct repair_record *record)
{
    repair_enrol(repair, record);
}

void repair_namespace(struct repair *repair, struct repair_record *record)
{
    if (!json_text_at(record->json, "tenant"))
        repair_drop(repair, record, "it names no tenant");
    else if (repair_enrol(repair, record))
        need_tenant(repair, json_text_at(record->json, "tenant"));
}

void repair_family(struct repair *repair, struct repair_record *record)
{
    if (!json_text_at(record->json, "namespace"))
        repair_drop(repair, record, "it names no namespace");
    else if (repair_enrol(repair, record))
        need_namespace(repair, json_text_at(record->json, "namespace"));
}

void repair_grants(struct repair *repair, struct repair_record *record)
{
    need_namespace(repair, record->name);
}
