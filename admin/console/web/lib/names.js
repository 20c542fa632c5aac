// The names of topics and namespaces, and the paths that the API has for them.

/** @typedef {{tenant: string, namespace: string}} Namespace */
/** @typedef {Namespace & {domain: string, name: string}} Topic */

/** @param {...(string | number)} names */
export const join = (...names) => names.map(encodeURIComponent).join("/");

/** Leaves out the parameters that are empty. @param {Record<string, unknown>} values */
export const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([key, value]) =>
      value == null || value === "" ? [] : [[key, String(value)]],
    ),
  ).toString();

/** @param {Namespace} of */
export const namespaceName = (of) => `${of.tenant}/${of.namespace}`;

/** @param {Topic} of */
export const topicName = (of) => `${of.domain}://${namespaceName(of)}/${of.name}`;

/** @param {Namespace} of */
export const namespacePart = (of) => join(of.tenant, of.namespace);

/** @param {Topic} of */
export const topicPart = (of) => join(of.domain, of.tenant, of.namespace, of.name);

/** @param {Namespace} of */
export const namespacePath = (of) => `/admin/v2/namespaces/${namespacePart(of)}`;

/** @param {Topic} of */
export const topicPath = (of) => `/admin/v2/${topicPart(of)}`;

/** @param {Topic} of */
export const scalablePath = (of) => `/admin/v2/scalable/${join(of.tenant, of.namespace, of.name)}`;

/** @param {Topic} of */
export const schemasPath = (of) => `/admin/v2/schemas/${join(of.tenant, of.namespace, of.name)}`;

/** Geminga's own routes for a namespace. @param {Namespace} of */
export const ownNamespacePath = (of) => `/geminga/v1/namespaces/${namespacePart(of)}`;

/** Geminga's own routes for a topic. @param {Topic} of */
export const ownTopicPath = (of) => `/geminga/v1/topics/${topicPart(of)}`;

/** @param {string} name as tenant/namespace @returns {Namespace} */
export function parseNamespace(name) {
  const [tenant, namespace] = name.split("/");
  return { tenant, namespace };
}

/** A segment's name gives its scalable topic. @param {string} fullName @returns {Topic} */
export function parseTopic(fullName) {
  const [domain, , tenant, namespace, name] = fullName.split("/");
  return { domain: domain === "segment:" ? "topic" : domain.slice(0, -1), tenant, namespace, name };
}

/** @param {Topic} topic */
export const isStored = (topic) => topic.domain !== "non-persistent";

/** @param {Topic} topic */
export const isScalable = (topic) => topic.domain === "topic";

/** @param {Topic} topic @param {number | string} index @returns {Topic} */
export const partitionOf = (topic, index) => ({
  ...topic,
  name: `${topic.name}-partition-${index}`,
});

/** The partitioned topic that this is a partition of, or else itself. @param {Topic} topic */
export const familyOf = (topic) =>
  isScalable(topic) ? topic : { ...topic, name: topic.name.replace(/-partition-\d+$/, "") };
