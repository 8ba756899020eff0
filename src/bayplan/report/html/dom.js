"use strict";

// Strings among the children become text nodes: nothing here is ever parsed as HTML.
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value !== "") element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const counted = (number) => number.toLocaleString("en");

function button(text, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", action);
  return element;
}

function chooser(label, names, choose) {
  const select = h("select", {}, ...names.map((name) => h("option", {}, name)));
  select.addEventListener("change", () => choose(select.selectedIndex));
  return h("label", {}, label, " ", select);
}

// A search box and a button for more, around a list of which only the start is drawn.
function listing({ label, items, words, draw, step, searchFrom }) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": `Search ${label}` });
  const status = h("span", { class: "dim", role: "status" });
  const more = button("Show more", () => show(most * 3), { class: "more" });
  const lowered = new Map();
  let most = step;
  function matches(item, terms) {
    if (!lowered.has(item)) lowered.set(item, words(item).toLowerCase());
    return terms.every((term) => lowered.get(item).includes(term));
  }
  function show(limit = most) {
    most = limit;
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = terms.length ? items.filter((item) => matches(item, terms)) : items;
    draw(found.slice(0, most), terms);
    const total = terms.length ? `${counted(found.length)} of ${counted(items.length)} match` : counted(items.length);
    status.textContent = found.length > most ? `${total}, first ${counted(most)} shown` : terms.length ? total : "";
    if (found.length <= most && document.activeElement === more) search.focus({ preventScroll: true });
    more.hidden = found.length <= most;
  }
  search.addEventListener("input", () => show(step));
  const tools = h("div", { class: "tools" }, search, status);
  tools.hidden = items.length < searchFrom;
  show();
  return { tools, more, show };
}
