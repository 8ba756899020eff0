
const data = JSON.parse(document.getElementById("data").textContent);
const WIDGETS = { table: drawTable, charts: drawCharts, map: drawMap };
const COPIED_FOR_MS = 2000;
// Of the alternatives that are not chosen, so many rows are printed. They may have 200,000.
const MOST_ROWS_UNCHOSEN = 2000;

function drawWidgets(root) {
  for (const holder of root.querySelectorAll("[data-widget]:empty")) {
    const widget = data.widgets[holder.dataset.widget];
    if (!holder.closest("[hidden]")) WIDGETS[widget.kind](holder, widget, data);
  }
}

function offerChoice(choice) {
  const options = [...choice.children];
  if (options.length < 2) return;
  const rowsOf = (option) =>
    [...option.querySelectorAll("[data-widget]")].reduce((sum, each) => sum + (data.widgets[each.dataset.widget].rows?.length ?? 0), 0);
  const unprinted = h("p", { class: "dim" });
  let chosen = 0;
  function show() {
    let room = MOST_ROWS_UNCHOSEN;
    options.forEach((option, index) => (option.hidden = index !== chosen && !(paper.active && (room -= rowsOf(option)) >= 0)));
    const left = options.filter((option) => option.hidden).length;
    unprinted.textContent = paper.active && left ? `${counted(left)} more would not fit. Choose one to print it.` : "";
    drawWidgets(choice);
    if (!paper.active) fitTables();
  }
  const names = options.map((option) => option.firstChild.textContent);
  const choose = (index) => ((chosen = index), show());
  choice.prepend(h("div", { class: "tools chooser" }, chooser(choice.dataset.label, names, choose)));
  choice.append(unprinted);
  paper.listeners.push(show);
  show();
}

function offerCopy(code) {
  const text = code.textContent.trimEnd();
  let timer;
  async function copy() {
    // A page that is framed or served over plain HTTP may not use the clipboard. The text is selected instead.
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    if (!copied) getSelection().selectAllChildren(code.firstChild);
    element.textContent = copied ? "Copied" : "Selected";
    clearTimeout(timer);
    timer = setTimeout(() => (element.textContent = "Copy"), COPIED_FOR_MS);
  }
  const element = button("Copy", copy, { "aria-live": "polite" });
  code.append(element);
}

function listCards(cards) {
  const items = [...cards.children];
  const folding = items.filter((card) => card.matches("details"));
  // Those that are open only for the printer, or because a search found its words inside them.
  let lent = [];
  function draw(shown, terms) {
    for (const card of lent) card.open = false;
    const isInside = (card) => terms.some((term) => !card.firstChild.textContent.toLowerCase().includes(term));
    lent = shown.filter((card) => card.open === false && (paper.active || isInside(card)));
    for (const card of lent) card.open = true;
    cards.replaceChildren(...shown);
    drawWidgets(cards);
    return shown;
  }
  const list = listing({ label: cards.dataset.label, items, words: (card) => card.textContent, draw, step: 10, searchFrom: 4 });
  function openAll(opens) {
    lent = [];
    for (const card of folding) card.open = opens;
  }
  if (folding.length > 3) list.tools.append(allOpener(openAll));
  cards.before(list.tools);
  cards.after(list.more);
}

document.querySelectorAll(".choice").forEach(offerChoice);
document.querySelectorAll(".code:not(.diff)").forEach(offerCopy);
document.querySelectorAll(".cards").forEach(listCards);
drawWidgets(document);

const root = document.documentElement;
const isDark = () => (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
document.querySelector("header").prepend(button("Light / dark", () => (root.dataset.theme = isDark() ? "light" : "dark")));

// The bar of sections wraps, and what is scrolled to must come to rest below it.
let fittedTo;
function fit() {
  if (paper.active || fittedTo === innerWidth) return;
  fittedTo = innerWidth;
  const bar = document.querySelector("nav");
  root.style.setProperty("--bar", `${getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0}px`);
  for (const panel of document.querySelectorAll(".stacked")) panel.classList.remove("stacked");
  fitTables();
}
addEventListener("resize", fit);
addEventListener("toggle", () => paper.active || fitTables(), true);
fit();
