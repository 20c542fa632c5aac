import { html } from "../vendor/libraries.js";
import { signIn } from "../lib/api.js";
import { ask } from "../ui/dialog.js";
import { FieldError, Form, Text } from "../ui/form.js";
import { Heading, Problem } from "../ui/page.js";

/** @param {import("../ui/form.js").Values} values */
async function submit(values) {
  const value = values.required("token").replace(/^(Bearer\s+|token:)/i, "");
  if (!/^[!-~]+$/.test(value)) throw new FieldError("token", "This is not a token");
  await signIn(value).catch((error) => {
    throw new FieldError("token", error.message);
  });
}

const TokenField = () =>
  html`<${Text} name="token" type="password" label="Token"
    hint="It is kept until this tab is closed. “geminga tokens create” makes one." />`;

export const askForToken = () =>
  ask({ title: "Sign in", label: "Sign in", body: html`<${TokenField} />`, submit });

/** @param {{refusal?: Error}} props why the token that was in use no longer does */
export const LoginPage = ({ refusal }) =>
  html`<div class="login card">
    <${Heading} title="Sign in" note="This broker has authentication on." />
    <${Problem} error=${refusal} />
    <${Form} label="Sign in" submit=${submit}><${TokenField} /><//>
  </div>`;
