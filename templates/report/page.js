
const data = JSON.parse(document.getElementById("data").textContent);
data.sets = data.sets.map((values) => new Set(values));
const all = (selector) => [...document.querySelectorAll(selector)];
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  for (const child of children) made.append(child);
  return made;
}

// Who can?

const MOST_NAMES = 12;
const MOST_ANSWERS = 12;
const question = document.getElementById("question");

function spell(term, placeholders) {
  const values = (set) => (set.size > 8 ? [...set].slice(0, 2).concat(`+${set.size - 2}…`) : [...set]).join("|");
  const text = (pattern) => pattern.map((t) => (t instanceof Set ? `(${values(t)})` : placeholders.get(t) ?? t)).join(".");
  return text(term.pattern) + (term.holes.length ? ` except ${term.holes.map(text).join(", ")}` : "");
}

/** The first few in view, and the rest a click away. */
function folded(items, most, noun) {
  if (items.length <= most + 1) return items;
  const summary = element("summary", "", counted(items.length - most, `more ${noun}`));
  return [...items.slice(0, most), element("details", "", summary, ...items.slice(most))];
}

function answer(groups) {
  const { whole, parts, causes } = groups[0];
  const names = groups.flatMap((group) => group.names).sort();
  return element(
    "div",
    `answer ${whole ? "whole" : "partial"}`,
    element("div", "names", ...folded(names.map((name) => element("span", "service", name)), MOST_NAMES, "service")),
    element("div", "share", whole ? "all of it" : "only ", ...parts.map((part) => element("code", "", part))),
    ...causes.map((cause) => element("div", "place", data.causes[cause])),
  );
}

function search() {
  const text = question.value.trim();
  const asked = text ? parseQuestion(text, data.subtreeStar) : "";
  const valid = typeof asked !== "string";
  document.getElementById("fault").textContent = valid ? "" : asked;
  document.getElementById("answers").hidden = !valid;
  for (const action of ["publish", "subscribe"]) {
    const found = (valid ? who(data, action, asked) : []).map((group) => ({
      ...group,
      parts: group.whole ? [] : group.terms.map((term) => spell(term, group.placeholders)),
      causes: [...new Set(group.terms.map((term) => term.cause))],
    }));
    found.sort((one, other) => other.whole - one.whole);
    const alike = Map.groupBy(found, (group) => JSON.stringify([group.parts, group.causes]));
    const total = found.reduce((sum, group) => sum + group.names.length, 0);
    const heading = element("h3", "", `${total ? counted(total, "service") : "No service"} can ${action}`);
    const answers = folded([...alike.values()].map(answer), MOST_ANSWERS, "group");
    document.getElementById(action).replaceChildren(heading, ...answers);
  }
}

question.addEventListener("input", search);
for (const button of all("[data-question]")) {
  button.addEventListener("click", () => {
    question.value = button.dataset.question;
    search();
    question.focus();
  });
}
search();

// The picture: pointing at a box leaves only its flows in colour.

function highlight(id) {
  const edges = all(".edge");
  const own = edges.filter((edge) => edge.dataset.service === id || edge.dataset.topic === id);
  const topics = new Set(own.map((edge) => edge.dataset.topic));
  const across = (edge) => topics.has(edge.dataset.topic) && edge.dataset.service[0] !== id[0];
  const lit = new Set([...own, ...edges.filter(across)]);
  const ends = new Set([id, ...[...lit].flatMap((edge) => [edge.dataset.service, edge.dataset.topic])]);
  for (const edge of edges) edge.classList.toggle("dim", id !== "" && !lit.has(edge));
  for (const node of all(".node")) node.classList.toggle("dim", id !== "" && !ends.has(node.id));
}

for (const node of all(".node")) {
  for (const event of ["mouseenter", "focus"]) node.addEventListener(event, () => highlight(node.id));
  for (const event of ["mouseleave", "blur"]) node.addEventListener(event, () => highlight(""));
}

// The matrix's filter.

document.getElementById("filter").addEventListener("input", (event) => {
  const wanted = event.target.value.trim().toLowerCase();
  for (const row of all("#matrix tbody tr")) row.hidden = !row.dataset.names.toLowerCase().includes(wanted);
});
