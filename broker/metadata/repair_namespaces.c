/* Clusters, tenants, namespaces and families. One that is lost is rebuilt for what lies in it. */
#include "broker/metadata/internal.h"

/* In place of policies that are lost, so that nothing is trimmed before an operator has looked. */
#define KEEP_ALL "{\"retention\":{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":-1}}"

static void need_tenant(struct mender *mender, const char *name)
{
    if (map_get(&mender->tenants, name))
        return;
    survey_report(mender->survey, "Tenant %s has no record. It is made anew, without admin roles",
                  name);
    fact_enrol(mender, &mender->tenants,
               fact_rebuild(mender, RECORD_TENANT, 0,
                            json_pack("{ss s{sO}}", "name", name, "info", "allowedClusters",
                                      mender->clusters)));
}

static void need_namespace(struct mender *mender, const char *name)
{
    if (map_get(&mender->namespaces, name))
        return;
    survey_report(mender->survey,
                  "Namespace %s has no record. It is made anew, with unlimited retention as its "
                  "only policy",
                  name);
    json_t *json = json_pack("{ss ss# so}", "name", name, "tenant", name, (int)strcspn(name, "/"),
                             "policies", json_of_literal(KEEP_ALL));
    need_tenant(mender, json_text_at(json, "tenant"));
    fact_enrol(mender, &mender->namespaces, fact_rebuild(mender, RECORD_NAMESPACE, 0, json));
}

void need_family(struct mender *mender, const struct topic_name *topic)
{
    struct fact *family = map_get(&mender->families, topic->base);
    if (!family) {
        survey_report(mender->survey,
                      "Topic %s has no record of its policies. It gets unlimited retention",
                      topic->base);
        need_namespace(mender, topic->namespace);
        family = fact_rebuild(mender, RECORD_FAMILY, 0,
                              json_pack("{ss ss si so}", "name", topic->base, "namespace",
                                        topic->namespace, "partitions", 0, "policies",
                                        json_of_literal(KEEP_ALL)));
        fact_enrol(mender, &mender->families, family);
    }
    int64_t partitions = json_int_at(family->json, "partitions");
    if (topic->partition < (family->rebuilt ? partitions : max(partitions, 1)))
        return;
    if (!family->rebuilt)
        survey_report(mender->survey, "%s is beyond its topic's partitions", topic->full);
    json_put_int(family->json, "partitions", topic->partition + 1);
    family->changed = true;
}

void mend_cluster(struct mender *mender, struct fact *fact)
{
    if (json_has_text(mender->clusters, fact->name))
        fact_drop(mender, fact, "another has that name");
    else
        json_array_append_new(mender->clusters, json_string(fact->name));
}

void mend_tenant(struct mender *mender, struct fact *fact)
{
    fact_enrol(mender, &mender->tenants, fact);
}

void mend_namespace(struct mender *mender, struct fact *fact)
{
    if (!json_text_at(fact->json, "tenant"))
        fact_drop(mender, fact, "it names no tenant");
    else if (fact_enrol(mender, &mender->namespaces, fact))
        need_tenant(mender, json_text_at(fact->json, "tenant"));
}

void mend_family(struct mender *mender, struct fact *fact)
{
    if (!json_text_at(fact->json, "namespace"))
        fact_drop(mender, fact, "it names no namespace");
    else if (fact_enrol(mender, &mender->families, fact))
        need_namespace(mender, json_text_at(fact->json, "namespace"));
}

void mend_grants(struct mender *mender, struct fact *fact)
{
    need_namespace(mender, fact->name);
}
