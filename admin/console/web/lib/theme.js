// Light or dark: as the system has it, until the viewer chooses the other.
import { Signal } from "./signal.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export const theme = new Signal("");

function apply() {
  const name = localStorage.getItem("theme") ?? systemTheme();
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

export function switchTheme() {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", other);
  apply();
}

system.addEventListener("change", apply);
apply();
