// Labels and pasted text only ever become text nodes, never markup.

const WINDOW_SECONDS = 300;
const POLL_MILLISECONDS = 2000;
const MOST_LABELS = 12;
const EXPLAINED_TERMS = 20;

/** @typedef {Record<string, any>} Stats */
/** @typedef {{term: string, weight: number}} Term */

/** @type {Stats[]} */
let samples = [];

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} name @param {string} className @param {...(Node|string)} children */
function element(name, className, ...children) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...children);
  return made;
}

/** The last `numbers` cells are set to the right.
 * @param {number} numbers @param {...(Node|string)} cells */
const row = (numbers, ...cells) =>
  element("tr", "", ...cells.map((cell, i) =>
    element("td", i >= cells.length - numbers ? "number" : "", cell)));

/** @param {number} value */
const brief = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

/** @param {number} seconds */
function duration(seconds) {
  if (seconds < 1) return `${(1000 * seconds).toPrecision(2)} ms`;
  if (seconds < 100) return `${seconds.toFixed(0)} s`;
  if (seconds < 6000) return `${(seconds / 60).toFixed(0)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(0)} h` : `${(seconds / 86400).toFixed(0)} days`;
}

/** How fast a count grew between each sample and the next.
 * @param {(stats: Stats) => number} count */
const rates = (count) =>
  samples.slice(1).map((sample, i) =>
    Math.max(0, count(sample) - count(samples[i])) /
    (sample.uptime_seconds - samples[i].uptime_seconds));

/** @param {number[]} values @param {number} top */
function plot(values, top = Math.max(...values)) {
  const shape = (/** @type {string} */ name, /** @type {string} */ key, /** @type {string} */ value) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", name);
    made.setAttribute(key, value);
    return made;
  };
  const svg = shape("svg", "viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  if (values.length === 0) return svg;
  const start = samples[0].uptime_seconds, span = samples[values.length].uptime_seconds - start;
  const height = (/** @type {number} */ value) => 100 - 100 * Math.min(value / (top || 1), 1);
  const points = [`0,${height(values[0])}`, ...values.map((value, i) =>
    `${100 * (samples[i + 1].uptime_seconds - start) / span},${height(value)}`)].join(" ");
  svg.append(shape("polygon", "points", `0,100 ${points} 100,100`), shape("polyline", "points", points));
  return svg;
}

/** @param {string} id @param {(stats: Stats) => number} count @param {(rate: number) => string} show */
function drawChart(id, count, show) {
  const values = rates(count), section = byId(id);
  section.replaceChildren(
    section.children[0],
    element("span", "now", show(values.at(-1) ?? 0)),
    element("span", "detail", `peak ${show(Math.max(0, ...values))}`),
    plot(values));
}

/** @param {Stats} stats @returns {[string, number][]} */
const losses = (stats) => [
  ["Documents dropped", stats.documents.dropped],
  ["Packets dropped", stats.capture.kernel_drops],
  ["Gaps in flows", stats.capture.gaps],
  ["Flows evicted", stats.capture.evictions],
  ["Events that subscribers missed", stats.subscribers.missed],
];

/** @param {Stats} latest */
function drawLabels(latest) {
  const rows = Object.entries(latest.labels).flatMap(([model, labels]) => {
    const counted = [...Object.keys(labels), null].map((label) => {
      const count = (/** @type {Stats} */ stats) =>
        Number(label === null ? stats.unlabelled[model] : stats.labels[model]?.[label]) || 0;
      return { label, count, recent: count(latest) - count(samples[0]) };
    });
    const total = counted.reduce((sum, { recent }) => sum + recent, 0);
    return counted
      .filter(({ label, recent }) => label !== null || recent > 0)
      .sort((a, b) => b.recent - a.recent)
      .slice(0, MOST_LABELS)
      .map(({ label, count, recent }) =>
        row(2, model, label ?? "(none)", plot(rates(count)), brief(recent), percent(recent / total || 0)));
  });
  byId("labels").replaceChildren(...rows);
  const span = latest.uptime_seconds - samples[0].uptime_seconds;
  byId("span").textContent = span >= 1 ? `in the last ${duration(span)}` : "";
}

/** @param {Stats} stats */
function draw(stats) {
  byId("health").textContent = stats.problems.join("; ") || "healthy";
  byId("health").className = stats.problems.length ? "bad" : "good";
  byId("about").textContent = `version ${stats.version}, up ${duration(stats.uptime_seconds)}`;
  drawChart("documents", (s) => s.documents.received, brief);
  drawChart("bytes", (s) => s.bytes.received, (rate) => `${brief(rate / 1e6)} MB/s`);
  drawChart("lost", (s) => losses(s).reduce((sum, [, count]) => sum + count, 0), brief);
  drawLabels(stats);
  byId("workers").replaceChildren(...stats.workers.map((/** @type {Stats} */ worker, /** @type {number} */ i) =>
    row(2, [worker.engine, worker.device, worker.state === "retired" && "(retired)"].filter(Boolean).join(" "),
      plot(rates((s) => s.workers[i].busy_seconds), 1), percent(worker.load), percent(worker.share))));
  /** @type {[string, number][]} */
  const totals = [["Documents scored", stats.documents.scored],
    ["Documents rejected", stats.documents.rejected], ...losses(stats)];
  byId("totals").replaceChildren(
    ...totals.map(([name, count]) => row(1, name, count.toLocaleString("en"))),
    row(1, "Latency, p50 and p99",
      `${duration(stats.latency.p50_seconds)}, ${duration(stats.latency.p99_seconds)}`));
}

async function poll() {
  try {
    const stats = await (await fetch("stats")).json();
    // A daemon that has restarted counts from nothing.
    if (!(samples.at(-1)?.uptime_seconds < stats.uptime_seconds)) {
      samples = await (await fetch("history")).json();
    }
    samples = samples.filter(({ uptime_seconds: time }) =>
      time > stats.uptime_seconds - WINDOW_SECONDS && time < stats.uptime_seconds - 0.5);
    samples.push(stats);
    draw(stats);
  } catch {
    byId("health").textContent = "the daemon does not answer";
    byId("health").className = "bad";
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

// The daemon's token rule, as nearly as a browser has it.
const ALONE = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}" +
  "\\p{sc=Myanmar}\\p{Extended_Pictographic}";
const TOKEN = new RegExp(`[${ALONE}]|(?:(?![${ALONE}])[\\p{L}\\p{M}\\p{N}\\u00ad\\u200b-\\u200d])+`, "gu");

/** A trained model sees only the first 16 bytes of a token. @param {string} token */
const stem = (token) =>
  new TextDecoder().decode(new TextEncoder().encode(
    token.normalize("NFKC").toUpperCase().toLowerCase().replace(/[\u00ad\u200b-\u200d]/g, "")
  ).slice(0, 13));

/** @param {string} text @param {Term[]} terms */
function markTerms(text, terms) {
  const tokens = [...text.matchAll(TOKEN)].map((match) =>
    ({ start: match.index ?? 0, text: match[0], stem: stem(match[0]), weight: 0 }));
  for (const { term, weight } of terms) {
    const stems = (term.match(TOKEN) ?? []).map(stem);
    tokens.forEach((_, at) => {
      if (!stems.every((wanted, i) => tokens[at + i]?.stem === wanted)) return;
      for (const token of tokens.slice(at, at + stems.length)) token.weight += weight / stems.length;
    });
  }
  const marked = tokens.filter((token) => token.weight), shown = element("p", "marked");
  const heaviest = marked.reduce((most, token) => Math.max(most, Math.abs(token.weight)), 0);
  let done = 0;
  for (const token of marked) {
    const mark = element("mark", token.weight < 0 ? "against" : "", token.text);
    mark.title = token.weight.toPrecision(2);
    mark.style.setProperty("--strength", String(0.2 + 0.5 * Math.abs(token.weight) / heaviest));
    shown.append(text.slice(done, token.start), mark);
    done = token.start + token.text.length;
  }
  shown.append(text.slice(done));
  return shown;
}

/** @param {string} text @param {string} model @param {Stats} result */
function showResult(text, model, result) {
  const measure = "probability" in result ? `probability ${percent(result.probability)}` : `score ${result.score}`;
  return [
    element("p", "verdict", element("strong", "", result.label ?? "no label"), " ",
      element("span", "detail", `by ${model}, ${measure}; orange speaks for it, and blue against`)),
    markTerms(text, result.terms),
  ];
}

async function classify() {
  const text = /** @type {HTMLTextAreaElement} */ (byId("text")).value;
  try {
    const reply = await fetch(`classify?format=jsonl&text_field=text&explain=${EXPLAINED_TERMS}&publish=no`,
      { method: "POST", body: JSON.stringify({ text }) });
    const event = await reply.json();
    if (event.error) throw new Error(event.error.message ?? event.error);
    if (event.model === null) throw new Error("every model is limited to the tap's protocols");
    byId("results").replaceChildren(...Object.entries(event.models ?? { [event.model]: event })
      .flatMap(([model, result]) => showResult(text, model, result)));
  } catch (error) {
    byId("results").replaceChildren(element("p", "bad", String(error)));
  }
}

byId("classify").addEventListener("click", classify);
poll();
