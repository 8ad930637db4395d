"use strict";
// Text from the server or the user only ever enters the page as a text node.

const MOST_NAMES = 500, SEARCH_FROM = 12, UPLOADS_AT_ONCE = 4;
const $ = (id) => document.getElementById(id);
const photos = [], waiting = new Set();
let token = "", newClass = null, fields = [], seen = new Map(), uploading = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}
const styled = (tag, className, ...children) => make(tag, { className }, ...children);
const chance = (share) => share >= 0.9995 ? ">99%" : `${Math.min(99, Math.round(100 * share))}%`;
const side = (label) => seen.get(String(label)) ? "seen" : "unseen";

async function ask(path, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body }).catch(() => {
    throw new Error("The server did not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ detail: `The server failed (${response.status}).` }));
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

// Photos

function addPhotos(files) {
  const added = [...files].map((file) => {
    const picture = make("img", { src: URL.createObjectURL(file), alt: "", onerror: () => picture.remove() });
    const figure = make("figure", {}, picture, styled("figcaption", "note", file.name));
    return { file, figure, card: styled("article", "card result", figure, styled("p", "empty", "Looking…")) };
  });
  $("results").prepend(...added.map((photo) => photo.card));
  photos.unshift(...added);
  score(added);
}

function score(some) {
  for (const photo of some) {
    photo.card.ariaBusy = "true";
    waiting.add(photo);
  }
  while (uploading < UPLOADS_AT_ONCE && waiting.size) upload(waiting.values().next().value);
}

async function upload(photo) {
  waiting.delete(photo);
  uploading += 1;
  const tried = newClass, body = new FormData();
  body.append("photos", photo.file);
  if (tried) body.append("new_class", JSON.stringify(tried));
  const parts = await ask("explain?top=4", body).then(
    ([answer]) => answerParts(answer),
    (error) => [make("div", {}, styled("p", "problem", error.message))],
  );
  if (tried === newClass) {  // Otherwise a newer request is on its way.
    photo.card.replaceChildren(photo.figure, ...parts.filter(Boolean));
    photo.card.ariaBusy = "false";
  }
  uploading -= 1;
  score([]);
}

function answerParts({ label, review, top, tried, why }) {
  const isNew = (name) => name === tried?.label;
  const guesses = tried && !top.some((guess) => isNew(guess.label)) ? [...top, tried] : top;
  const tag = styled("span", `tag ${side(label)}`, isNew(label) ? "your class" : side(label));
  const rows = guesses.map((guess) => {
    const name = make("span", {}, `${guess.label} `, isNew(guess.label) && styled("span", "tag", "new"));
    const bar = make("span", { className: "bar", style: `--share:${100 * guess.confidence}%` });
    return styled("li", side(guess.label), name, bar, make("b", {}, chance(guess.confidence)));
  });
  const heading = make("h2", {}, `${label} `, tag, " ", review && styled("span", "tag worry", "review"));
  const doubt = review && styled("p", "note", "It is unsure, or the photo is like none of its classes.");
  return [make("div", {}, heading, doubt, styled("ol", "guesses", ...rows)), reasons(why, side(label) === "seen")];
}

function reasons(why, hasExamples) {
  if (!why) return styled("div", "why", styled("p", "note", "The reasons took too long to find."));
  const titles = { supporting: "For", opposing: "Against", deciding: `Rather than ${why.runner_up}` };
  const line = ({ text, effect }) => make("li", {}, make("span", {}, text), make("b", {}, (effect > 0 ? "+" : "") + effect.toFixed(2)));
  const lists = Object.entries(titles).filter(([key]) => why[key].length).map(([key, title]) =>
    styled("div", key, make("h4", {}, title), make("ul", {}, ...why[key].map(line))));
  const notes = [
    lists.length && "Numbers are changes in log-odds.",
    lists.length && hasExamples && "This class has examples, which may outweigh its traits.",
    why.borrows.length && `Borrows from ${why.borrows.join(", ")}.`,
  ].filter(Boolean);
  return notes.length && styled("div", "why", ...lists, styled("p", "note", notes.join(" ")));
}

// The new class

function traitField({ column, kind, choices, unit, low, high, value }) {
  if (kind === "number") {
    const placeholder = low === null ? "" : `${+low.toPrecision(3)} to ${+high.toPrecision(3)}`;
    const input = make("input", { type: "number", step: "any", placeholder, value: value ?? "" });
    const title = unit && !column.includes(unit) ? `${column} (${unit})` : column;
    const element = styled("label", "trait", make("span", {}, title), input);
    return { column, element, read: () => input.value === "" ? null : input.valueAsNumber };
  }
  const boxes = choices.map((choice) => make("input", { type: "checkbox", value: choice, checked: [value].flat().includes(choice) }));
  const chips = styled("div", "chips", ...boxes.map((box) => make("label", {}, box, box.value)));
  // Unlike radio buttons, these can go back to unknown.
  if (kind === "choice") chips.onchange = ({ target }) => boxes.forEach((box) => box.checked &&= box === target);
  const element = make("div", { className: "trait", role: "group", ariaLabel: column }, make("span", {}, column), chips);
  const chosen = () => boxes.filter((box) => box.checked).map((box) => box.value);
  return { column, element, read: () => kind === "choice" ? chosen()[0] ?? null : chosen() };
}

async function fillForm() {
  const like = $("like").value, traits = await ask(like ? `traits?like=${encodeURIComponent(like)}` : "traits");
  if (like !== $("like").value) return;
  fields = traits.map(traitField);
  $("traits").replaceChildren(...fields.map((field) => field.element));
  $("find").hidden = fields.length < SEARCH_FROM;
  $("like-label").hidden = !fields.length;
  findTraits();
}

function findTraits() {
  const words = $("find").value.toLowerCase().split(/\s+/);
  for (const { element } of fields) element.hidden = !words.every((word) => element.textContent.toLowerCase().includes(word));
}

function tryClass(described) {
  newClass = described;
  $("forget").hidden = !described;
  const next = photos.length ? "" : " Now add a photo.";
  $("trying").textContent = described ? `Trying “${described.name}”, on this page only.${next}` : "The model is as it was.";
  score(photos);
  if ($("results").getBoundingClientRect().bottom < innerHeight / 2) photos[0]?.card.scrollIntoView({ behavior: "smooth" });
}

// Starting up

async function start() {
  const [model, classes] = await Promise.all([ask("model"), ask("classes")]);
  seen = new Map(classes.map((known) => [String(known.name), known.seen]));
  const expected = model.unseen.length && !model.expected?.outdated && model.expected;
  const range = expected && [...new Set([expected.low, expected.high].map(Math.round))].join("% to ");
  $("summary").textContent = `This model knows ${classes.length} classes, ${model.unseen.length} of them only by description.`
    + (expected ? ` It expects to tell those apart ${range}% of the time.` : "");
  const names = [...model.unseen, ...model.seen].map(String), more = names.length - MOST_NAMES;
  $("names").replaceChildren(...names.slice(0, MOST_NAMES).map((name) => styled("span", `tag ${side(name)}`, name)), more > 0 ? `and ${more} more` : "");
  for (const name of seen.keys()) $("like").append(make("option", { value: name }, name));
  $("description-label").hidden = !("text" in model.descriptions);
  $("drop").hidden = !model.takes_photos;
  $("features-only").hidden = model.takes_photos;
  $("example").textContent = [
    `curl ${new URL("predict", location)}`,
    token && '-H "Authorization: Bearer $FIELDMARK_TOKEN"',
    model.takes_photos ? "-F photos=@a.jpg -F photos=@b.jpg" : `--json '{"features": [[0.1, 0.2, ...]]}'`,
  ].filter(Boolean).join(" \\\n  ");
  await fillForm();
  $("problem").textContent = "";
  $("unlock").hidden = true;
  $("desk").hidden = $("about").hidden = false;
}

function complain(error) {
  $("unlock").hidden = error.status !== 401;
  $("problem").textContent = error.status !== 401 ? error.message : token && "That token is not the right one.";
}

const handled = (action) => (event) => { event.preventDefault(); action(event); };
$("unlock").onsubmit = handled(() => { token = $("token").value; start().catch(complain); });
$("trial").onsubmit = handled(() => tryClass({
  name: $("name").value,
  description: $("description").value,
  traits: Object.fromEntries(fields.map((field) => [field.column, field.read()])),
}));
$("forget").onclick = () => tryClass(null);
$("like").onchange = () => fillForm().catch(complain);
$("find").oninput = findTraits;
$("files").onchange = ({ target }) => { addPhotos(target.files); target.value = ""; };
document.ondragover = handled(() => $("drop").classList.add("over"));
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = handled((event) => { $("drop").classList.remove("over"); addPhotos(event.dataTransfer.files); });
document.addEventListener("paste", (event) => addPhotos(event.clipboardData.files));
start().catch(complain);
