
const SPANS = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

function duration(seconds) {
  let rest = Math.round(seconds);
  const parts = SPANS.filter(([size]) => size <= rest).slice(0, 2).map(([size, unit]) => {
    const whole = Math.floor(rest / size);
    rest -= whole * size;
    return whole ? `${whole}${unit}` : "";
  });
  return parts.join("") || "0s";
}

const WORDS = { seconds: duration, count: (value) => counted(+value.toFixed(1)), percent: (value) => `${counted(+value.toFixed(1))}%` };

// Round steps from zero, at most `most` of them, that reach `top`.
function ticks(top, unit, most) {
  const least = top / most;
  const base = unit === "seconds" ? 86400 : unit === "percent" ? 0.1 : 1;
  let step = unit === "seconds" ? TIME_STEPS.find((each) => each >= least) : undefined;
  for (let power = base; !step; power *= 10) step = [1, 2, 5].map((n) => n * power).find((each) => each >= least);
  return Array.from({ length: Math.max(1, Math.ceil(top / step)) + 1 }, (_, index) => index * step);
}

function drawChart({ title, note, series, x, y, goal, tone, stuck }, wide) {
  const [width, height, left, right, top, bottom] = wide ? [540, 240, 52, 18, 10, 24] : [350, 140, 40, 18, 10, 22];
  const all = series.flatMap(([, points]) => points);
  const moments = [...new Set(all.map((point) => point[0]))].sort((a, b) => a - b);
  const start = moments[0] ?? 0;
  const length = moments.at(-1) - start || 1;
  // A chart with a goal goes on a little after the last change, so that its end can be seen.
  const tail = goal ? 34 : 0;
  const levels = ticks(all.reduce((most, point) => Math.max(most, point[1]), goal ? goal[1] : 0), y, 4);
  // A little room on the left shows the level from before a change at time zero.
  const px = (value) => (left + 6 + ((value - start) / length) * (width - left - right - tail - 6)).toFixed(1);
  const py = (value) => (height - bottom - (value / levels.at(-1)) * (height - top - bottom)).toFixed(1);
  const across = (value, kind) => svg("line", { class: kind, x1: left, x2: width - right, y1: py(value), y2: py(value) });
  const colour = (index) => (series.length === 1 && tone ? tone : `series-${index % 6}`);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", tabindex: 0, "aria-label": [title, stuck, note].filter(Boolean).join(". ") });
  for (const level of levels) {
    picture.append(across(level, "grid"), svg("text", { class: "level", x: left - 6, y: py(level) }, WORDS[y](level)));
  }
  for (const moment of ticks(length, x, wide ? 7 : 5).filter((each) => each <= length)) {
    picture.append(svg("text", { x: px(start + moment), y: height - 6 }, WORDS[x](start + moment)));
  }
  if (goal) picture.append(across(goal[1], "goal"));
  // What stays missing is hatched, from the last change on, and the line ends in an arrow.
  function forGood(points, colour) {
    const last = points.at(-1)[1];
    const since = points[points.findLastIndex(([, value]) => value !== last) + 1][0];
    const [low, high, end] = [+py(last), +py(Math.max(last, goal?.[1] ?? 0)), width - right];
    let hatch = "";
    for (let at = end; at >= px(since) && high < low; at -= 6) hatch += `M${at},${low}V${high}`;
    const arrow = `M${end + 9},${low}l-10,-5v10z`;
    return [svg("path", { class: `missing ${colour}`, d: hatch }), svg("path", { class: `arrow ${colour}`, d: arrow })];
  }
  series.forEach(([, points], index) => {
    if (!points.length) return;
    const d = `M${left},${py(points[0][1])}${points.map(([at, value]) => `H${px(at)}V${py(value)}`).join("")}`;
    const whole = tail ? `${d}H${width - right}` : d;
    if (series.length === 1) picture.append(svg("path", { class: `area ${colour(index)}`, d: `${whole}V${py(0)}H${left}` }));
    if (stuck) picture.append(...forGood(points, colour(index)));
    picture.append(svg("path", { class: `line ${colour(index)}`, d: whole }));
  });
  const cursor = svg("line", { class: "cursor", y1: top, y2: height - bottom, visibility: "hidden" });
  picture.append(cursor);
  const readout = h("p", { class: "dim readout", "aria-live": "polite" }, note);
  const values = series.map(() => h("b"));
  let place = -1;
  function point(at) {
    cursor.setAttribute("visibility", at === null ? "hidden" : "visible");
    readout.textContent = at === null ? note : `At ${WORDS[x](at)}`;
    if (at !== null) build(cursor, { x1: px(at), x2: px(at) }, []);
    series.forEach(([name, points], index) => {
      const found = at === null ? undefined : points.findLast((each) => each[0] <= at);
      values[index].textContent = found ? WORDS[y](found[1]) : "";
      if (found && series.length === 1) readout.append(`: ${WORDS[y](found[1])} ${wide ? "" : name}`);
    });
  }
  picture.addEventListener("pointermove", (event) => {
    const box = picture.getBoundingClientRect();
    const share = (((event.clientX - box.left) / box.width) * width - px(start)) / (px(start + length) - px(start));
    point(start + Math.max(0, Math.min(1, share)) * length);
  });
  picture.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined || !moments.length) return;
    event.preventDefault();
    place = Math.max(0, Math.min(moments.length - 1, next));
    point(moments[place]);
  });
  for (const leaving of ["pointerleave", "blur"]) picture.addEventListener(leaving, () => point(null));
  const key = (name, index) => h("span", {}, h("i", { class: `swatch ${colour(index)}` }), name, " ", values[index]);
  const legend = series.length > 1 ? [h("p", { class: "legend" }, ...series.map(([name], index) => key(name, index)))] : [];
  const tag = stuck ? [" ", h("span", { class: `tag ${tone}` }, stuck)] : [];
  return h("figure", { class: "panel" }, h("figcaption", {}, title, ...tag), readout, picture, ...legend);
}

function drawCharts(holder, { label, wide, charts }) {
  const grid = h("div", { class: wide ? "charts wide" : "charts" });
  const list = listing({
    label,
    items: charts,
    words: (chart) => `${chart.title} ${chart.stuck}`,
    draw(shown) {
      grid.replaceChildren(...shown.map((chart) => drawChart(chart, wide)));
      return grid.children;
    },
    step: wide ? charts.length : 6,
    searchFrom: wide ? Infinity : 7,
  });
  holder.append(list.tools, grid, list.more);
}
