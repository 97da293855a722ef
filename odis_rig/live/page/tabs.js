import { byId } from "./dom.js";

const NAMES = ["live", "calibrate", "captures", "viewer"];
export let tab = null;

export function showTab(name) {
  tab = name;
  for (const part of document.querySelectorAll("[data-tabs]")) part.hidden = !part.dataset.tabs.split(" ").includes(name);
  for (const one of NAMES) byId(`tab-${one}`).ariaPressed = one === name;
  if (!document.activeElement.checkVisibility()) byId(`tab-${name}`).focus();
  dispatchEvent(new Event("tabchange"));
}

for (const name of NAMES) byId(`tab-${name}`).onclick = () => showTab(name);
