// The status page. It polls the API and draws a card for each job, and a dialog for the drop that is open.
// Names, values and errors come from users' files, so they are only ever inserted as text nodes, never as HTML.

const REFRESH_MS = 2000;
const jobsView = document.getElementById("jobs");
const dialog = document.getElementById("drop");
const health = document.getElementById("health");
const drawnData = new WeakMap();
const cards = new Map();
let openedDrop = null;

const number = (value) => value.toLocaleString("en");
const time = (value) => new Date(value).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const pad = (value) => String(value).padStart(2, "0");
const isoDay = (date) => date.toISOString().slice(0, 10);
const jobPath = (name) => `api/jobs/${encodeURIComponent(name)}`;

// Makes an element. An attribute that is a function becomes a listener, and false, null and empty children are left out.
function element(tag, attributes, ...children) {
  const isDrawing = ["svg", "rect", "title"].includes(tag);
  const node = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child !== false && child != null && child !== ""));
  return node;
}

const badge = (state, text = state) => element("span", { class: `badge ${state}` }, text);
const action = (text, click, kind = "") => element("button", { class: `action ${kind}`, "data-key": kind || text, click }, text);

// Calls the API, with POST if there is a body. Returns null for 404.
async function call(path, body) {
  const answer = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (answer.status === 401) location.reload();
  const document = await answer.json();
  if (!answer.ok && answer.status !== 404) throw new Error(document.error);
  return answer.ok ? document : null;
}

// Redraws a view if its data has changed, and gives the focus back to the element with the same data-key.
function update(view, data, draw) {
  const text = JSON.stringify(data);
  if (drawnData.get(view) === text) return;
  drawnData.set(view, text);
  const key = view.contains(document.activeElement) && document.activeElement.dataset.key;
  view.replaceChildren(...draw().filter(Boolean));
  if (key) view.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

function cell(job, date, text) {
  const drop = job.drops.find((drop) => drop.date === date);
  const state = drop?.state ?? (job.late.includes(date) ? "late" : "");
  const label = `${date ?? job.name}: ${state || "no files"}`;
  return element("button", {
    class: `day ${state} ${drop?.is_live ? "live" : ""}`, "data-key": date ?? "only", "aria-label": label, title: label,
    tabindex: date === job.current_date ? 0 : -1, disabled: !drop && date > job.current_date,
    click: () => openDrop(job.name, date),
  }, text);
}

const grid = (columns, ...cells) => element("div", { class: "grid", style: `--columns: ${columns}` }, cells.flat(2));
const range = (count) => [...Array(count).keys()];

// The length of the job's current date tells whether its drops are hours (13), days (10), months (7) or years (4).
function calendar(job) {
  const now = job.current_date;
  const [year, month = 1, day = 1] = (now ?? "0").slice(0, 10).split("-").map(Number);
  const utc = (monthsBack, day) => new Date(Date.UTC(year, month - 1 - monthsBack, day));
  const wide = (...cells) => [element("div", { class: "wide" }, ...cells)];
  let blocks, rowLength = 1;
  if (!now) {
    blocks = [element("div", { class: "month" }, grid(1, cell(job, null, job.drops[0]?.state ?? "no files yet")))];
  } else if (now.length === 13) {
    rowLength = 24;
    const hours = (date) => [element("span", {}, date.slice(5)), range(24).map((hour) => cell(job, `${date}T${pad(hour)}`, pad(hour)))];
    blocks = wide(grid(25, range(7).map((index) => hours(isoDay(utc(0, day - 6 + index))).flat())));
    blocks[0].firstChild.style.gridTemplateColumns = "2.6rem repeat(24, 1fr)";
  } else if (now.length === 10) {
    rowLength = 7;
    blocks = [2, 1, 0].map((back) => element("div", { class: "month" },
      element("h3", {}, utc(back, 1).toLocaleString("en", { month: "long", year: "numeric", timeZone: "UTC" })),
      grid(7, [..."MTWTFSS"].map((letter) => element("span", { "aria-hidden": true }, letter)),
        range((utc(back, 1).getUTCDay() + 6) % 7).map(() => element("span", {})),
        range(utc(back - 1, 0).getUTCDate()).map((index) => cell(job, isoDay(utc(back, index + 1)), index + 1)))));
  } else {
    const dates = range(8).map((index) => isoDay(utc((7 - index) * (now.length === 4 ? 12 : 1), 1)).slice(0, now.length));
    blocks = wide(grid(8, dates.map((date) => cell(job, date, date))));
  }
  const keydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowLength, ArrowDown: rowLength }[event.key];
    const cells = [...event.currentTarget.querySelectorAll(".day")];
    if (!step) return;
    event.preventDefault();
    cells[cells.indexOf(event.target) + step]?.focus();
  };
  return element("div", { class: "calendar", role: "group", "aria-label": `Drops of ${job.name}. Arrow keys move between dates.`, keydown }, blocks);
}

function plots(job) {
  const days = new Map();
  for (const { date, published_at, rows } of job.drops.filter((drop) => drop.published_at).reverse()) {
    const day = (date ?? published_at).slice(0, 10);
    const sum = days.get(day) ?? { rows: 0, changed: 0 };
    days.set(day, { rows: sum.rows + rows.loaded, changed: sum.changed + rows.added + rows.updated + rows.removed });
  }
  const latest = [...days].slice(-45);
  if (!latest.length) return element("p", { class: "quiet" }, "Nothing has been published yet.");
  const slots = Math.max(latest.length, 7);
  const plot = (title, field) => {
    const most = Math.max(...latest.map(([, day]) => day[field]));
    const bar = ([date, day], index) => {
      const height = day[field] && Math.max(2, (100 * day[field]) / most);
      const width = slots / latest.length;
      return element("rect", { x: (index + 0.5) * width - 0.38, width: 0.76, y: 100 - height, height }, element("title", {}, `${date}: ${number(day[field])}`));
    };
    const summary = `latest ${number(latest.at(-1)[1][field])} · most ${number(most)}`;
    return element("figure", { class: field },
      element("figcaption", {}, element("span", {}, title), element("span", {}, summary)),
      element("svg", { viewBox: `0 0 ${slots} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${summary}` }, latest.map(bar)));
  };
  return element("div", { class: "plots" }, plot("Rows by day", "rows"), plot("Changed rows by day", "changed"),
    element("div", { class: "axis" }, element("span", {}, latest[0][0]), element("span", {}, latest.length > 1 && latest.at(-1)[0])));
}

function progress(job) {
  const loading = job.drops.find((drop) => drop.state === "loading");
  const own = job.progress;
  if (!own && !loading) return null;
  const [done, all] = own ? [Math.min(own.bytes_done, own.bytes), own.bytes] : [loading.parts_finished, loading.parts_total];
  const text = own
    ? `${number(own.parts_done)} of ${number(own.parts)} parts, ${number(own.rows)} rows`
    : `${number(done)} of ${number(all)} parts, on ${loading.worker}`;
  return element("label", { class: "progress quiet" }, `Loading ${loading?.date ?? ""}: ${text}`, element("progress", { value: done, max: all || 1 }));
}

function card(job) {
  const toggle = () => act(`${jobPath(job.name)}/${job.paused ? "resume" : "pause"}`, {});
  return [
    element("div", { class: "bar" },
      element("h2", {}, job.name), job.paused && badge("paused"),
      element("span", { class: "quiet" }, job.last_published_at ? `last published ${time(job.last_published_at)}` : ""),
      element("div", { class: "actions" }, action(job.paused ? "Resume" : "Pause", toggle, "toggle"))),
    element("p", { class: "quiet" }, element("code", {}, job.source ?? "links"), ` → ${job.table} · ${job.mode}`),
    job.problems.length && element("ul", { class: "problems" }, job.problems.slice(0, 4).map((problem) => element("li", { class: "late" }, problem))),
    progress(job),
    element("div", { class: "views" }, calendar(job), plots(job)),
  ];
}

function table(title, headers, rows) {
  return rows.length > 0 && element("section", {}, element("h3", {}, title), element("div", { class: "scroll", tabindex: 0 }, element("table", {},
    element("tr", {}, headers.map((header) => element("th", { scope: "col" }, header))),
    rows.map((cells) => element("tr", {}, cells.map((content) => element("td", {}, content)))))));
}

function attempts(part) {
  const line = (attempt) => element("p", {}, `${time(attempt.started_at)}, ${attempt.worker}: ${attempt.error ?? "loaded"}`);
  if (part.history.length < 2) return String(part.attempts);
  return element("details", {}, element("summary", {}, String(part.attempts)), part.history.map(line));
}

function dropDetails({ name, date, answer }, drop) {
  const start = (body) => () => act(`${jobPath(name)}/drops/${date ?? "latest"}?wait=2`, body);
  const names = ["read", "added", "updated", "removed", "unchanged", "duplicate", "filtered", "rejected"];
  const counts = names.map((name) => [name, drop?.rows[name]]).filter(([name, count]) => count || name === "read");
  return [element("div", { class: "sheet" },
    element("div", { class: "bar" },
      element("h2", { id: "drop-title" }, `${name} ${date ?? ""}`), drop && badge(drop.state), drop?.is_live && badge("published", "live"),
      element("div", { class: "actions" },
        drop?.holds.length > 0 && action(`Allow ${drop.holds.join(", ")}`, start({ allow: drop.holds, version: drop.version }), "main"),
        action(drop ? "Retry" : "Import", start({}), "retry"), action("Close", () => dialog.close()))),
    answer && element("p", { class: "quiet", role: "status" }, answer),
    !drop && element("p", { class: "quiet" }, "No files have been seen for this date."),
    drop && [
      element("p", { class: "quiet" }, element("code", {}, drop.source), ` · ${time(drop.updated_at)} · ${drop.worker}`),
      drop.message && element("p", { class: `message ${drop.state === "failed" ? "late" : drop.state}` }, drop.message),
      drop.missing_shards.length > 0 && element("p", {}, `Missing shards: ${drop.missing_shards.join(", ")}`),
      element("dl", {}, counts.map(([name, count]) => element("div", {}, element("dt", {}, name), element("dd", {}, number(count))))),
      table(`Parts: ${number(drop.parts_finished)} of ${number(drop.parts_total)} finished`, ["Part", "State", "Rows", "Rejected", "Seconds", "Attempts", "Last error"],
        drop.parts.map((part) => [part.name, badge(part.state), number(part.rows_loaded), number(part.rows_rejected), part.seconds?.toFixed(2), attempts(part), part.error])),
      table("Rejects", ["File", "Row", "Column", "Value", "Reason"],
        drop.rejects.map((reject) => [reject.file, number(reject.row), reject.column, element("code", {}, reject.value), reject.reason])),
    ])];
}

async function refreshDrop() {
  const wanted = openedDrop;
  if (!wanted) return;
  const drop = await call(`${jobPath(wanted.name)}/drops/${wanted.date ?? "latest"}`);
  if (wanted === openedDrop) update(dialog, [wanted, drop], () => dropDetails(wanted, drop));
}

async function openDrop(name, date) {
  openedDrop = { name, date };
  try {
    await refreshDrop();
    dialog.showModal();
    // The focus starts on Close, so that pressing Enter twice cannot lift a hold.
    dialog.querySelector('[data-key="Close"]').focus();
  } catch (error) {
    showError(error);
  }
}

dialog.addEventListener("close", () => {
  cards.get(openedDrop?.name)?.querySelector(`[data-key="${openedDrop.date ?? "only"}"]`)?.focus();
  openedDrop = null;
});

function showError(error) {
  drawnData.delete(health);
  health.replaceChildren(badge("failed", `Cannot reach the watcher or its database: ${error.message}`));
}

async function act(path, body) {
  const answer = await call(path, body).catch((error) => ({ outcome: "refused", message: error.message }));
  if (openedDrop && answer.outcome) openedDrop = { ...openedDrop, answer: [answer.outcome, answer.message].filter(Boolean).join(": ") };
  await refresh();
}

async function refresh() {
  try {
    const status = await call("api/status");
    const troubled = status.jobs.filter((job) => job.problems.length).length;
    document.getElementById("database").textContent = status.database;
    update(health, troubled, () => [troubled ? badge("late", `${troubled} of ${status.jobs.length} jobs need a look`) : badge("published", "All is well")]);
    for (const job of status.jobs) {
      if (!cards.has(job.name)) cards.set(job.name, jobsView.appendChild(element("section", { class: "job", "aria-label": job.name })));
      update(cards.get(job.name), { ...job, watched_at: null }, () => card(job));
    }
    await refreshDrop();
  } catch (error) {
    showError(error);
  }
}

for (;;) {
  if (!document.hidden || !cards.size) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
