// The frame around every page, and the choice of page.
import { html, render, useEffect, useErrorBoundary, useRef } from "./vendor/libraries.js";
import { SESSION, get, setToken, silentSince, token } from "./lib/api.js";
import { SHORTCUTS, listenForShortcuts } from "./lib/keyboard.js";
import { useLoaded } from "./lib/load.js";
import { route } from "./lib/route.js";
import { keepScrollPositions } from "./lib/scroll.js";
import { SessionContext } from "./lib/session.js";
import { switchTheme, theme } from "./lib/theme.js";
import { time } from "./lib/time.js";
import { BrokerPage } from "./pages/broker.js";
import { ControlsBanner } from "./pages/controls.js";
import { HomePage } from "./pages/home.js";
import { LoginPage, askForToken } from "./pages/login.js";
import { NamespacePage } from "./pages/namespace.js";
import { TopicPage } from "./pages/topic.js";
import { CloseButton, Overlays, openDialog } from "./ui/dialog.js";
import { Await, Empty, Facts, Heading, Problem } from "./ui/page.js";

/** @typedef {import("./lib/session.js").Session} Session */

const showShortcuts = () =>
  openDialog(
    "Keyboard shortcuts",
    html`<${Facts} facts=${SHORTCUTS.map(([keys, effect]) => [html`<kbd>${keys}</kbd>`, effect])} /><${CloseButton} />`,
  );

/** @param {{parts: string[]}} props */
function Page({ parts: [kind, ...names] }) {
  const [error, retry] = useErrorBoundary();
  useEffect(() => () => void (error && retry()), [error, route.value]);
  if (error) return html`<${Problem} error=${error} />`;
  if (!kind) return html`<${HomePage} />`;
  if (kind === "broker") return html`<${BrokerPage} tab=${names[0] ?? ""} />`;
  if (kind === "namespaces" && names.length >= 2) {
    const [tenant, namespace, tab = ""] = names;
    return html`<${NamespacePage} key=${names.slice(0, 2).join("/")} namespace=${{ tenant, namespace }} tab=${tab} />`;
  }
  if (kind === "topics" && names.length >= 4) {
    const [domain, tenant, namespace, name, tab = ""] = names;
    return html`<${TopicPage} key=${names.slice(0, 4).join("/")} topic=${{ domain, tenant, namespace, name }} tab=${tab} />`;
  }
  return html`<${Heading} title="No such page" /><${Empty}><a href="#/">See the namespaces</a><//>`;
}

/** @param {{session?: Session, section: string}} props */
function Bar({ session, section }) {
  const other = theme.use() === "dark" ? "Light" : "Dark";
  const onBroker = section === "broker";
  return html`<header class="bar">
    <a class="brand" href="#/"><img src="icon.svg" alt="" width="22" height="22" />Geminga</a>
    <nav aria-label="Main">
      ${session && html`<a href="#/" aria-current=${onBroker ? null : "page"}>Namespaces</a>`}
      ${session?.superUser && html`<a href="#/broker" aria-current=${onBroker ? "page" : null}>Broker</a>`}
    </nav>
    <span class="who muted">${session?.role ? `${session.role} at ${session.cluster}` : session?.cluster}</span>
    ${
      session?.authentication &&
      (token.value
        ? html`<button class="quiet" onClick=${() => setToken("")}>Sign out</button>`
        : html`<button class="quiet" onClick=${askForToken}>Sign in</button>`)
    }
    <button class="quiet" aria-label="${other} theme" onClick=${switchTheme}>${other}</button>
    <button class="quiet keys" aria-label="Keyboard shortcuts" onClick=${showShortcuts}>?</button>
  </header>`;
}

function App() {
  const { parts, path } = route.use();
  const silence = silentSince.use();
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const loaded = useLoaded(`session ${token.use()}`, () => get(SESSION), 3000);
  const refusal = loaded.error?.status === 401 ? loaded.error : undefined;
  const session = refusal ? undefined : loaded.data;
  /* The link that led here has gone, and a keyboard must not start again from the top bar. */
  useEffect(() => {
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [path]);

  return html`<${SessionContext.Provider} value=${session ?? {}}>
    <${Bar} session=${session} section=${parts[0]} />
    ${session?.testControls && html`<${ControlsBanner} />`}
    ${silence > 0 && html`<p class="banner silence" role="alert">The broker does not answer. This page is as of ${time(silence)}.</p>`}
    <main ref=${main} tabindex="-1" class=${silence ? "stale" : null}>
      ${
        refusal
          ? html`<${LoginPage} refusal=${token.value ? refusal : undefined} />`
          : html`<${Await} from=${session ? { data: session } : loaded}>${() => html`<${Page} parts=${parts} />`}<//>`
      }
    </main>
    <${Overlays} />
  <//>`;
}

listenForShortcuts(showShortcuts);
keepScrollPositions();
render(html`<${App} />`, document.body);
