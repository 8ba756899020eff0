
// Names without a domain that they share, such as .ec2.internal, where that leaves them apart.
function shortNames(names) {
  const parts = names.map((name) => /^([^.]*[^.\d][^.]*)(\.[\w.-]+)$/.exec(name));
  const isShared = (domain) => parts.filter((each) => each?.[2] === domain).length > 1;
  const short = parts.map((each, at) => (each && isShared(each[2]) ? each[1] : names[at]));
  return new Set(short).size === names.length ? short : names;
}

// Each node is a tile with a bar for before and one for after. The arrow keys walk the tiles.
function drawMap(holder, { label, resources, zones, changes }) {
  const nodes = zones.flatMap(([, some]) => some);
  const size = nodes.length <= 48 ? "named" : nodes.length <= 600 ? "medium" : "small";
  const percent = (fill) => (fill === null ? "none" : `${fill}%`);
  function both([before, after]) {
    if (before === null || before === after) return percent(after);
    return after === null ? `was ${before}%` : `${before}% → ${after}%`;
  }
  const describe = ([name, state, fills]) =>
    `${name}${state ? ` (${state})` : ""}: ${resources.map((each, at) => `${each} ${both(fills[at])}`).join(", ")}`;
  const names = size === "named" ? shortNames(nodes.map(([name]) => name)) : [];
  const tiles = nodes.map((node, index) => {
    const [, state] = node;
    const words = size === "named" ? [h("b", {}, names[index]), h("span"), h("i")] : [];
    return h("div", { id: `node-${index}`, role: "option", "aria-label": describe(node), "data-state": state, class: "tile" }, ...words);
  });
  function paint(resource) {
    nodes.forEach(([, state, fills], index) => {
      const [before, after] = fills[resource] ?? [null, null];
      const tile = tiles[index];
      tile.style.setProperty("--before", `${Math.min(100, (changes ? before : after) ?? 0)}%`);
      tile.style.setProperty("--after", `${Math.min(100, after ?? 0)}%`);
      tile.classList.toggle("full", after >= 90);
      tile.classList.toggle("moved", changes && after !== null && before !== after);
      tile.classList.toggle("lacking", before === null && after === null);
      if (size === "named") tile.children[1].textContent = [both([before, after]), state].filter(Boolean).join(" · ");
    });
  }
  let start = 0;
  const groups = zones.map(([zone, some]) => {
    const own = tiles.slice(start, (start += some.length));
    const title = h("h3", { "aria-hidden": true }, zone, " ", h("span", { class: "count" }, counted(some.length)));
    return h("div", { role: "group", "aria-label": zone }, title, h("div", { class: "tiles" }, ...own));
  });
  const map = h("div", { class: `map panel ${size}${changes ? " changes" : ""}`, role: "listbox", tabindex: 0, "aria-label": label }, ...groups);
  const readout = h("p", { class: "dim readout pinned" }, "Point at a node, or walk the map with the arrow keys.");
  let current = -1;
  function visit(index) {
    tiles[current]?.removeAttribute("aria-selected");
    current = index;
    tiles[index].setAttribute("aria-selected", true);
    map.setAttribute("aria-activedescendant", tiles[index].id);
    readout.textContent = describe(nodes[index]);
  }
  // The nearest tile in the next row up or down, which may be another zone's.
  function vertical(direction) {
    const from = tiles[current];
    let index = current;
    while (tiles[index]?.offsetTop === from.offsetTop && tiles[index].parentNode === from.parentNode) index += direction;
    if (!tiles[index]) return current;
    const row = tiles[index].offsetTop;
    const gap = (at) => Math.abs(tiles[at].offsetLeft - from.offsetLeft);
    while (tiles[index + direction]?.offsetTop === row && gap(index + direction) < gap(index)) index += direction;
    return index;
  }
  const moves = {
    ArrowLeft: () => current - 1,
    ArrowRight: () => current + 1,
    ArrowUp: () => vertical(-1),
    ArrowDown: () => vertical(1),
    Home: () => 0,
    End: () => tiles.length - 1,
  };
  map.addEventListener("focus", () => visit(Math.max(0, current)));
  map.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    visit(Math.max(0, Math.min(tiles.length - 1, moves[event.key]())));
    tiles[current].scrollIntoView({ block: "nearest" });
  });
  map.addEventListener("pointerover", (event) => {
    const tile = event.target.closest(".tile");
    if (tile) visit(+tile.id.slice("node-".length));
  });
  const key = (kind, words) => h("span", {}, h("i", { class: `swatch ${kind}` }), words);
  const has = (...states) => nodes.some(([, state]) => states.includes(state));
  const legend = h("span", { class: "legend" });
  legend.append(...(changes ? [key("before", "before"), key("series-0", "after")] : [key("series-0", "requested")]), key("full", "90% or more"));
  if (changes && size !== "named") legend.append(key("moved", "changed"));
  if (has("lost", "removed", "not ready")) legend.append(key("ring bad", "lost, removed or not ready"));
  if (has("cordoned")) legend.append(key("ring warn", "cordoned"));
  if (has("new")) legend.append(key("ring good", "new"));
  paint(0);
  holder.append(h("div", { class: "tools" }, chooser("Requested", resources, paint), legend), h("div", {}, readout, map));
}
