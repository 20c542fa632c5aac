import { createContext, useContext } from "../vendor/libraries.js";

/** @typedef {{version: string, cluster: string, broker: string, authentication: boolean, role: string | null, superUser: boolean, testControls: boolean}} Session */

export const SessionContext = createContext(/** @type {Session} */ ({}));

export const useSession = () => useContext(SessionContext);
