
const data = JSON.parse(document.getElementById("data").textContent);
const WIDGETS = { table: drawTable, charts: drawCharts, map: drawMap };

function drawWidgets(root) {
  for (const holder of root.querySelectorAll("[data-widget]:empty")) {
    const widget = data.widgets[holder.dataset.widget];
    if (!holder.closest("[hidden]")) WIDGETS[widget.kind](holder, widget, data);
  }
}

for (const choice of document.querySelectorAll(".choice")) {
  const options = [...choice.children];
  if (options.length < 2) continue;
  const show = (chosen) => {
    options.forEach((option, index) => (option.hidden = index !== chosen));
    drawWidgets(choice);
  };
  const names = options.map((option) => option.removeChild(option.firstChild).textContent);
  choice.prepend(h("div", { class: "tools" }, chooser(choice.dataset.label, names, show)));
  show(0);
}

for (const code of document.querySelectorAll(".code:not(.diff)")) {
  const text = code.textContent.trimEnd();
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code.firstChild);
    // A page that is framed or served over plain HTTP may not use the clipboard. The text stays selected.
    copy.textContent = await (navigator.clipboard?.writeText(text).then(() => "Copied", () => "Selected") ?? "Selected");
  });
  code.append(copy);
}

for (const cards of document.querySelectorAll(".cards")) {
  const list = listing({
    label: cards.dataset.label,
    items: [...cards.children],
    words: (card) => card.textContent,
    draw: (shown) => cards.replaceChildren(...shown),
    step: 10,
    searchFrom: 4,
  });
  cards.before(list.tools);
  cards.after(list.more);
}

drawWidgets(document);

const root = document.documentElement;
const isDark = () => (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
document.querySelector("nav").append(button("Light / dark", () => (root.dataset.theme = isDark() ? "light" : "dark")));
