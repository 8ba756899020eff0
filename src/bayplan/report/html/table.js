
const collator = new Intl.Collator("en", { numeric: true });
const FIRST_ROWS = 15;
const MOST_REVEALED = 3;
// A longer text needs a column of some width to be read.
const LONGEST_WORD = 28;
const LONGEST_HEAD = 12;

// A cell has its text, and may have a number to sort by, or a group and a number.
const sortKey = ([text, key]) => (key === null ? [text, 0] : Array.isArray(key) ? key : ["", key]);
const isBlank = ([text, key]) => text === "" || (text === "-" && key === null);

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
  let opensAll = false;
  // The rows that were closed one by one after all were opened.
  const closed = new Set();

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
        closed.add(row);
      } else {
        opened.set(row, inside(row));
        element.closest("tr").after(opened.get(row));
        fitTables();
      }
      element.setAttribute("aria-expanded", opened.has(row));
    };
    const element = button(text, toggle, { class: "opener", "aria-expanded": opened.has(row) });
    return element;
  }
  function line(row, terms) {
    if (opensAll && detailsOf.get(row).length && !opened.has(row) && !closed.has(row)) opened.set(row, inside(row));
    const fields = row.map((index, at) => {
      const [text, , tone] = cell(index);
      const shown = !at && detailsOf.get(row)?.length ? opener(row, text) : text;
      const sought = terms.filter((term) => !row.some((other) => cell(other)[0].toLowerCase().includes(term)));
      const size = text.length > LONGEST_WORD ? "wordy" : text === "" || text === "-" ? "blank" : "";
      const classes = [align(at), tone, size].filter(Boolean).join(" ");
      return h("td", { class: classes, "data-label": header[at] }, shown, ...revealed(index, sought));
    });
    return [h("tr", {}, ...fields), ...(opened.has(row) ? [opened.get(row)] : [])];
  }
  const list = listing({
    label,
    items,
    words: (row) => row.flatMap((index) => [cell(index)[0], ...hiddenIn(index)]).join(" "),
    draw(shown, terms) {
      const lines = shown.map((row) => line(row, terms));
      body.replaceChildren();
      for (const each of lines) body.append(...each);
      return lines.map(([first]) => first);
    },
    step: whole ? Infinity : FIRST_ROWS,
    searchFrom: whole ? Infinity : searchFrom,
  });
  // With no direction, the rows return to their first order. Blank cells stay last either way.
  function arrange(column, direction) {
    rows.forEach((row, at) => (items[at] = row));
    for (const head of heads) head.removeAttribute("aria-sort");
    if (direction) {
      const sign = direction === "descending" ? -1 : 1;
      items.sort((one, other) => {
        const pair = [cell(one[column]), cell(other[column])];
        const [a, b] = pair.map(sortKey);
        return isBlank(pair[0]) - isBlank(pair[1]) || sign * (collator.compare(a[0], b[0]) || a[1] - b[1]);
      });
      heads[column].setAttribute("aria-sort", direction);
    } else if (document.activeElement === restore) heads[0].firstChild.focus();
    restore.hidden = !direction;
    list.show();
  }
  function sort(column) {
    const cycle = numeric[column] ? ["descending", "ascending"] : ["ascending", "descending"];
    arrange(column, cycle[cycle.indexOf(heads[column].getAttribute("aria-sort")) + 1]);
  }
  function openAll(opens) {
    opensAll = opens;
    closed.clear();
    if (!opens) opened.clear();
    list.show();
  }
  const restore = button("First order", () => arrange(), { hidden: true });
  const sorts = !whole && rows.length > 1;
  const heads = header.map((name, at) => {
    const classes = `${align(at)}${name.length > LONGEST_HEAD ? " wordy" : ""}`;
    return h("th", { scope: "col", class: classes, "data-label": name }, sorts ? button(name, () => sort(at)) : name);
  });
  const table = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...heads)), body);
  list.tools.append(...(details?.filter((each) => each.length).length > 1 ? [allOpener(openAll)] : []), restore);
  holder.append(list.tools, h("div", { class: "panel scroll" }, table), list.more);
}
