
// A search box and a button for more, around a list of which only the start is drawn.
// `draw` is given the items to show and the words that are sought, and returns an element for each item.
function listing({ label, items, words, draw, step, searchFrom }) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": `Search ${label}` });
  const status = h("span", { class: "dim", role: "status" });
  const more = button("Show more", showMore, { class: "more" });
  const lowered = new Map();
  let most = step;
  function matches(item, terms) {
    if (!lowered.has(item)) lowered.set(item, words(item).toLowerCase());
    return terms.every((term) => lowered.get(item).includes(term));
  }
  function show() {
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = terms.length ? items.filter((item) => matches(item, terms)) : items;
    const shown = paper.active ? found : found.slice(0, most);
    const drawn = draw(shown, terms);
    more.hidden = shown.length === found.length;
    const sought = paper.active ? ` “${search.value.trim()}”` : "";
    const total = terms.length ? `${counted(found.length)} of ${counted(items.length)} match${sought}` : "";
    const start = `${counted(shown.length)} shown`;
    status.textContent = more.hidden ? total : total ? `${total}, first ${start}` : `First ${counted(most)} of ${counted(items.length)}`;
    if (!paper.active && tools.isConnected) fitTables();
    return drawn;
  }
  // The keyboard goes on from the first item that is new.
  function showMore() {
    const before = most;
    most *= 3;
    const first = show()[before];
    const target = first.querySelector("summary, button, [tabindex]") ?? build(first, { tabindex: -1 }, []);
    target.focus();
  }
  search.addEventListener("input", () => {
    most = step;
    show();
  });
  const tools = h("div", { class: "tools" }, search, status);
  search.hidden = items.length < searchFrom;
  paper.listeners.push(show);
  show();
  return { tools, more, show };
}

// One button that opens everything in a list, and then closes it.
function allOpener(setOpen) {
  const element = button("Open all", () => {
    const opens = element.textContent === "Open all";
    element.textContent = opens ? "Close all" : "Open all";
    setOpen(opens);
  });
  return element;
}
