// Who is signed in, and what they may do.
import { createContext, useContext } from "../vendor/libraries.js";
import { SESSION } from "./api.js";
import { useGet } from "./load.js";
import { queryOf } from "./names.js";

/** @typedef {{version: string, cluster: string, broker: string, authentication: boolean, role: string | null, superUser: boolean, testControls: boolean}} Session */
/** @typedef {{[right in keyof typeof EVERY_RIGHT]?: boolean}} Rights */

const EVERY_RIGHT = {
  produce: true,
  consume: true,
  administer: true,
  functions: true,
  sources: true,
  sinks: true,
  packages: true,
};

export const SessionContext = createContext(/** @type {Session} */ ({}));

export const useSession = () => useContext(SessionContext);

/** A hook. Until the broker has answered, there are no rights.
 * @param {{topic: string} | {namespace: string}} subject by its full name @returns {Rights} */
export function useRights(subject) {
  const { superUser } = useSession();
  const loaded = useGet(superUser ? null : `${SESSION}?${queryOf(subject)}`, 10_000);
  return superUser ? EVERY_RIGHT : (loaded.data?.may ?? {});
}
