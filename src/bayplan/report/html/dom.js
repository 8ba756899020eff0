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

// While the page is printed, nothing waits behind a button. Each listener is called as that begins and ends.
const paper = { active: false, listeners: [] };
for (const [event, active] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    if (paper.active === active) return;
    paper.active = active;
    const focused = document.activeElement;
    for (const listener of [...paper.listeners]) listener();
    if (focused?.isConnected) focused.focus({ preventScroll: true });
  });
}

// A table that is too wide for its panel is stacked: each row becomes a block of labelled values.
// The outer tables come first, since they set the room of those within them.
function fitTables() {
  const wide = [...document.querySelectorAll(".scroll:not(.stacked)")].filter((it) => it.scrollWidth > it.clientWidth);
  const all = new Set(wide);
  for (const panel of wide) if (!all.has(panel.parentNode.closest(".scroll"))) panel.classList.add("stacked");
  if (wide.length) fitTables();
}
