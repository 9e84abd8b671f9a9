"use strict";
// A token is a literal, "*", a last ">", or a Set of literals. A term is a pattern less its holes.

const TOKEN = /^[!#-&(-)+\-/-=?-[\]-_a-z|~]+$/;
const isWild = (token) => token === "*" || token === ">";
const accepts = (token, value) => (token instanceof Set ? token.has(value) : isWild(token) || token === value);
const tokenAt = (pattern, position) => pattern[position] ?? (pattern.at(-1) === ">" ? ">" : undefined);

/** The question as a pattern, or a sentence that says why it is none. */
function parseQuestion(text, subtreeStar) {
  const tokens = text.split(".");
  if (tokens.length > 32 || text.length > 1024) return "A subject has at most 32 tokens and 1,024 characters.";
  if (tokens.includes("")) return "A token is empty: add one, or remove the stray dot.";
  if (tokens.slice(0, -1).includes(">")) return "Only the last token can be >.";
  const wrong = tokens.find((token) => !isWild(token) && (!TOKEN.test(token) || /^\$\d+$/.test(token)));
  if (wrong) return `${wrong} is no token. A wildcard stands alone between dots, and the rest is plain ASCII.`;
  if (subtreeStar && tokens.at(-1) === "*") tokens[tokens.length - 1] = ">";
  return tokens;
}

/** The part of a pattern that the question, which has no Set, matches; null if there is none. */
function narrow(pattern, asked) {
  const both = [];
  for (let position = 0; position < Math.max(pattern.length, asked.length); position++) {
    const [own, wanted] = [tokenAt(pattern, position), tokenAt(asked, position)];
    if (own === undefined || wanted === undefined || !(isWild(wanted) || accepts(own, wanted))) return null;
    both.push(wanted === ">" || (wanted === "*" && own !== ">") ? own : wanted);
  }
  return both;
}

/** One value for each way in which these tokens can treat a value. */
function* distinctValues(tokens) {
  const sets = [...new Set(tokens.filter((token) => token instanceof Set))];
  const literals = new Set(tokens.filter((token) => typeof token === "string" && !isWild(token)));
  yield "?"; // No token can be this, so it stands for all that nothing names.
  yield* literals;
  const seen = new Set();
  for (const value of sets.flatMap((set) => [...set])) {
    const kind = sets.map((set) => +set.has(value)).join("");
    if (!literals.has(value) && !seen.has(kind)) yield value;
    if (!literals.has(value)) seen.add(kind);
  }
}

/** Whether some subject of the question is in the terms (`inside` true), or in none of them (false). Exact. */
function exists(asked, terms, inside, position = 0) {
  const ended = (pattern) => pattern.length <= position;
  const has = (term) => ended(term.pattern) && !term.holes.some(ended);
  if (ended(asked) && terms.some(has) === inside) return true;
  const wanted = tokenAt(asked, position);
  const patterns = terms.flatMap((term) => [term.pattern, ...term.holes]);
  if (wanted === undefined || [asked, ...patterns].every((pattern) => pattern.length < position)) return false;
  if (!terms.length) return !inside;
  if (terms.some((term) => ended(term.pattern) && term.pattern.at(-1) === ">" && !term.holes.length)) return inside;
  for (const value of isWild(wanted) ? distinctValues(patterns.map((each) => tokenAt(each, position))) : [wanted]) {
    const goesOn = (pattern) => accepts(tokenAt(pattern, position), value);
    const rest = terms.filter((t) => goesOn(t.pattern)).map((t) => ({ ...t, holes: t.holes.filter(goesOn) }));
    if (exists(asked, rest, inside, position + 1)) return true;
  }
  return false;
}

/** The services that may use some of the question, in groups that have the same part of it. */
function who(data, action, asked) {
  const found = [];
  if (/^[$_]/.test(asked[0])) return found;
  for (const cohort of data.cohorts) {
    // Members differ only in their own values, so only those whose values are in the question differ in the answer.
    const groups = Map.groupBy(cohort.members, ([, own]) => own.map((v) => (asked.includes(v) ? v : "")).join("."));
    const model = cohort.members[0][1];
    for (const members of groups.values()) {
      const own = members[0][1];
      const token = (each) => (typeof each === "number" ? data.sets[each] : (own[model.indexOf(each)] ?? each));
      const part = (pattern) => narrow(pattern.map(token), asked);
      const terms = cohort[action]
        .map((number) => data.terms[number])
        .map((term) => ({ ...term, pattern: part(term.pattern), holes: term.holes.map(part).filter(Boolean) }))
        .filter((term) => term.pattern && exists(asked, [term], true));
      const varies = (value, number) => members.some(([, other]) => other[number] !== value);
      const placeholders = new Map(own.flatMap((value, n) => (varies(value, n) ? [[value, `{${cohort.keys[n]}}`]] : [])));
      const names = members.map(([name]) => name);
      if (terms.length) found.push({ names, terms, placeholders, whole: !exists(asked, terms, false) });
    }
  }
  return found;
}
