
const collator = new Intl.Collator("en", { numeric: true });
const FIRST_ROWS = 15;
const MOST_REVEALED = 3;

function drawTable(holder, { label, layout, rows, details, searchFrom = 4 }, shared) {
  const { cells } = shared;
  const [header, numeric, whole] = shared.layouts[layout];
  const cell = (index) => (typeof cells[index] === "string" ? [cells[index], null, ""] : cells[index]);
  const hiddenIn = (index) => (cell(index)[3] ?? []).map((name) => cells[name]);
  const align = (column) => (numeric[column] ? "number" : "");
  const items = rows.slice();
  const body = h("tbody");
  const detailsOf = new Map(details?.map((blocks, at) => [rows[at], blocks]));
  // By row: the line under it, which is kept as it is through a search or a sort.
  const opened = new Map();

  // The hidden names by which a search has found the row.
  function revealed(index, terms) {
    const names = hiddenIn(index).filter((name) => terms.some((term) => name.toLowerCase().includes(term)));
    const rest = names.length > MOST_REVEALED ? ", …" : "";
    return names.length ? [h("mark", {}, names.slice(0, MOST_REVEALED).join(", ") + rest)] : [];
  }
  function inside(row) {
    const holder = h("td", { colspan: header.length });
    for (const block of detailsOf.get(row)) {
      if (typeof block === "number") holder.append(h("p", {}, cells[block]));
      else drawTable(holder, { label: `${label}: ${cell(row[0])[0]}`, searchFrom: FIRST_ROWS + 1, ...block }, shared);
    }
    return h("tr", { class: "opened" }, holder);
  }
  function opener(row, text) {
    const toggle = () => {
      if (opened.has(row)) {
        opened.get(row).remove();
        opened.delete(row);
      } else {
        opened.set(row, inside(row));
        element.closest("tr").after(opened.get(row));
      }
      element.setAttribute("aria-expanded", opened.has(row));
    };
    const element = button(text, toggle, { class: "opener", "aria-expanded": opened.has(row) });
    return element;
  }
  function line(row, terms) {
    const fields = row.map((index, at) => {
      const [text, , tone] = cell(index);
      const shown = !at && details ? opener(row, text) : text;
      const sought = terms.filter((term) => !row.some((other) => cell(other)[0].toLowerCase().includes(term)));
      return h("td", { class: `${align(at)} ${tone}`.trim() }, shown, ...revealed(index, sought));
    });
    return [h("tr", {}, ...fields), ...(opened.has(row) ? [opened.get(row)] : [])];
  }
  const list = listing({
    label,
    items,
    words: (row) => row.flatMap((index) => [cell(index)[0], ...hiddenIn(index)]).join(" "),
    draw: (shown, terms) => body.replaceChildren(...shown.flatMap((row) => line(row, terms))),
    step: whole ? Infinity : FIRST_ROWS,
    searchFrom: whole ? Infinity : searchFrom,
  });
  function sort(column) {
    const was = heads[column].getAttribute("aria-sort");
    const descending = was ? was === "ascending" : numeric[column];
    const compare = numeric[column] ? (a, b) => a[1] - b[1] : (a, b) => collator.compare(a[0], b[0]);
    items.sort((a, b) => (descending ? -1 : 1) * compare(cell(a[column]), cell(b[column])));
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    list.show();
  }
  const heads = header.map((name, at) =>
    h("th", { scope: "col", class: align(at) }, whole ? name : button(name, () => sort(at))),
  );
  const table = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...heads)), body);
  holder.append(list.tools, h("div", { class: "panel scroll" }, table), list.more);
}
