export const byId = (id) => document.getElementById(id);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Strings among the children become text nodes, so no label is ever parsed as markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Show an element with this text, or hide it where there is none. */
export function showText(target, text) {
  target.hidden = !text;
  target.textContent = text || "";
}

/** Unlike `disabled`, this leaves the focus on the button. */
export const setBusy = (button, busy) => button.setAttribute("aria-disabled", busy);

addEventListener(
  "click",
  (event) => {
    if (!event.target.closest?.('[aria-disabled="true"]')) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

/** If the focused element is hidden, `fallback` gets the focus. */
export function setHidden(target, hidden, fallback) {
  if (hidden && target.contains(document.activeElement)) fallback.focus();
  target.hidden = hidden;
}

/** A field that is being typed in is left alone. */
export function showValue(field, value) {
  if (field !== document.activeElement || field.tagName === "SELECT") field.value = value ?? "";
}

/** Each item is a list of texts and elements. */
export function showList(target, items) {
  target.hidden = !items.length;
  target.replaceChildren(...items.map((parts) => element("li", {}, ...parts)));
}

/** Each option is [value, text]. They are replaced only if they differ, as that closes an open list. */
export function showOptions(select, options, value) {
  if (JSON.stringify(options) !== select.dataset.options) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([own, text]) => element("option", { value: own }, text)));
  }
  if (select.value !== String(value)) select.value = value;
}

export const figures = (value) => String(Number(value.toPrecision(3)));

export const withError = (mean, error, unit = "") => `${figures(mean)}${error ? ` ± ${Number(error.toPrecision(2))}` : ""} ${unit}`.trim();

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The smallest of 1, 2, 5, 10 and so on that is at least `least`. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

export async function untilVisible() {
  while (document.hidden) {
    await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
  }
}
