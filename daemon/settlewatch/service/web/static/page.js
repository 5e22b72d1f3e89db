// Every form works without this file. It saves page loads, and adds the keyboard.

const REFRESH_MS = 30_000;
const SEARCH_PAUSE_MS = 150;
const NAMED = 3;
const NOT_SAVED =
  "Not saved: Settlewatch did not answer. Try again; if it did get through, it is recorded once.";

// Finds nothing if `within` is null.
const one = (selector, within = document) => within?.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const placeOf = (element) => element.closest("[data-row], [data-place]");
const loginOf = (page) => one(".who [name=key]", page)?.value;

let recording = Promise.resolve();
let searches = 0;
let lastTouched = 0;
let presses = 0;

async function load(url, options) {
  const response = await fetch(url, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { status: response.status, page };
}

function tell(text) {
  const notice = one("#notice");
  notice.textContent = text;
  for (const fading of notice.getAnimations()) fading.currentTime = 0;
}

function banner(text, tone) {
  const made = Object.assign(document.createElement("div"), { role: "alert", textContent: text });
  made.className = `banner ${tone}`;
  return made;
}

// The element of `page` that stands where this row or field does. A price that is carried to the
// next day's list is a new item there, so rows are also matched by their price.
function twinOf(element, page = document) {
  const own = placeOf(element);
  const byPrice = own?.dataset.price && one(`[data-price="${CSS.escape(own.dataset.price)}"]`, page);
  const place = page.getElementById(own?.id) ?? byPrice;
  return element.matches("input") ? (one(`[name=${element.name}]`, place) ?? place) : place;
}

const slotIn = (place) => one(".work td > div", place) ?? place ?? one(".heading");

// A form always vouches for what its row shows. But a row can change while its price is being
// looked up, so the next action on such a row is held back once, with the news.
function noteNews(page, answered) {
  for (const form of all("[data-row] form[data-shows]")) {
    const twin = one("form[data-shows]", twinOf(form, page));
    if (!twin || placeOf(form).id === answered) continue;
    const [was, now] = [form.dataset.shows, twin.dataset.shows];
    const isDecided = form.last_decision.value !== twin.last_decision.value;
    if (was !== now) twin.dataset.news = `This price changed from ${was} to ${now}`;
    else if (isDecided) twin.dataset.news = "A colleague has worked on this price";
    else if (form.dataset.news) twin.dataset.news = form.dataset.news;
  }
}

function namesOnlyIn(own, others, label) {
  const only = own.filter((price) => !others.includes(price));
  const more = only.length > NAMED ? ` and ${only.length - NAMED} more` : "";
  return only.length ? ` ${label}: ${only.slice(0, NAMED).join(", ")}${more}.` : "";
}

// A cycle can add, drop and renumber rows while their reader is away looking a price up. The page
// says so until something is recorded, and `takeNews` holds the first action back.
function noteNewOrder(page, answered) {
  const pricesOn = (within) => all("[data-price]", within).map((row) => row.dataset.price);
  const [before, after] = [pricesOn(document), pricesOn(page)];
  if (!before.length || !after.length) return;
  let said = answered ? null : one("#new-order");
  if (String(before) !== String(after)) {
    const names = namesOnlyIn(after, before, "New") + namesOnlyIn(before, after, "Gone");
    said = banner(`The list has changed.${names}`, "warn");
    Object.assign(said, { id: "new-order", role: "note" });
    said.toggleAttribute("data-unseen", !answered);
    // The focus follows its price, so the keys still act on the one that was chosen.
    said.dataset.inHand = placeOf(document.activeElement)?.dataset.price ?? "";
  }
  if (said) one("[data-price]", page).closest("section").before(said);
}

function keepTyping(page, recorded) {
  for (const field of all("main [data-records] input:not([type=hidden])")) {
    const twin = twinOf(field, page);
    if (!twin?.matches("input") || placeOf(field).id === recorded) continue;
    Object.assign(twin, { value: field.value, placeholder: field.placeholder });
    Object.assign(twin.dataset, field.dataset);
  }
}

// Swap in a newer page. Keep the focus, the rows' refusals and open evidence, and what is half
// typed unless it has just been recorded. `answered` is the id of the row that asked for the page.
function show(page, { answered, isRecorded } = {}) {
  if (isAnotherLogin(page)) return;
  noteNews(page, answered);
  noteNewOrder(page, answered);
  keepTyping(page, isRecorded ? answered : undefined);
  const focused = document.activeElement;
  const next = focused.closest(".problem") ? focused : twinOf(focused, page);
  const outdated = [];
  for (const part of all("[data-row] :is(.problem, .evidence)")) {
    const [own, twin] = [placeOf(part), twinOf(part, page)];
    if (!twin || (own.id === answered && isRecorded)) continue;
    const shown = (row) => one("form[data-shows]", row)?.dataset.shows;
    if (part.matches(".evidence") && shown(own) !== shown(twin)) outdated.push(twin);
    else slotIn(twin).append(part);
  }
  one("main").replaceWith(one("main", page));
  next?.focus({ preventScroll: true });
  outdated.forEach(toggleEvidence);
}

// The tab keeps its own forms, which the server refuses, so nothing is signed with the wrong name.
function isAnotherLogin(page) {
  if (!loginOf(page) || loginOf(page) === loginOf(document)) return false;
  const name = one(".who span", page).textContent;
  const warning = banner(`${name} has logged in on this browser. Reload to work as ${name}.`, "bad");
  one("#other-login")?.remove();
  one("main").prepend(Object.assign(warning, { id: "other-login" }));
  return true;
}

function showProblem(problem, place) {
  one(":scope > .problem", slotIn(place))?.remove();
  problem.removeAttribute("id");
  problem.classList.add("problem");
  slotIn(place).append(problem);
  problem.scrollIntoView({ block: "nearest" });
}

// At once, not when the answer comes: the keys that follow are meant for the next price. A row
// that was refused is passed over, so that no key acts on it until someone goes there.
function moveOn(row) {
  const rows = all("[data-row]");
  const at = rows.indexOf(row);
  if (at < 0) return;
  const onwards = [...rows.slice(at + 1), ...rows.slice(0, at)];
  const next = onwards.find((other) => other.matches(".open:not(:has([aria-busy], .problem))"));
  if (next) next.focus();
  else document.activeElement.blur();
}

async function record(form, body, lastFocus) {
  const [place, pressesBefore] = [placeOf(form), presses];
  const sent = load(form.getAttribute("action"), { method: "POST", body });
  const { status, page } = await sent.catch(() => ({}));
  if (status === 401) return document.body.replaceWith(page.body);
  if (status === 200) {
    show(page, { answered: place?.id, isRecorded: true });
    return tell(one("#notice", page).textContent);
  }
  tell("");
  const problem = one("#problem", page ?? null) ?? banner(NOT_SAVED, "bad");
  const question = one("form", problem);
  if (page) isAnotherLogin(page);
  if (status === 409 && !question) await refresh(place?.id);
  showProblem(problem, place && twinOf(place));
  // Only a field or a question takes the focus back, where no single key records anything.
  const back = question ? problem : status === 422 && twinOf(lastFocus);
  if (presses === pressesBefore && back && (question || back.matches("input"))) back.focus();
}

async function refresh(answered) {
  const { status, page } = await load(location.href).catch(() => ({}));
  if (status === 200) show(page, { answered });
}

// What must be said once before this form records anything.
function takeNews(form, place) {
  const [own, order, price] = [form.dataset.news, one("[data-unseen]"), place?.dataset.price];
  delete form.dataset.news;
  order?.removeAttribute("data-unseen");
  const mayBeAnother = order && price && price !== order.dataset.inHand;
  return own ?? (mayBeAnother && `This is ${price}, and the rows moved`);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-records]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const [place, lastFocus] = [placeOf(form), document.activeElement];
  if (event.submitter?.value === "defer" && !form.note.value.trim()) {
    return startNote(place, "defer");
  }
  const body = new URLSearchParams(new FormData(form, event.submitter));
  // A refusal in a row that a colleague has finished has had its say.
  for (const said of all(".item:not(:has(form)) .problem")) said.remove();
  moveOn(place);
  const news = takeNews(form, place);
  if (news) {
    const refusal = `${news} while you had the page open. Nothing was recorded.`;
    return showProblem(banner(refusal, "bad"), place);
  }
  form.ariaBusy = "true";
  // One after the other, so that an older page never replaces a newer.
  recording = recording
    .then(() => record(form, body, lastFocus))
    .catch(reportError)
    .finally(() => (form.ariaBusy = null));
});

// The evidence is a part of the price's own page, where the link leads without this script.
async function toggleEvidence(row) {
  const [link, open] = [one("[data-explains]", row), one(".evidence", row)];
  if (!link || open) return open?.remove();
  const { page } = await load(link.href).catch(() => ({}));
  const [evidence, here] = [one(".evidence", page ?? null), twinOf(row)];
  if (!evidence) return tell("The evidence could not be loaded.");
  if (!here || one(".evidence", here)) return;
  slotIn(here).append(evidence);
  here.scrollIntoView({ block: "nearest" });
}

function take(place, value) {
  const field = one("[name=price]", place);
  if (!field || !value) return;
  one(".problem", place)?.remove();
  field.value = value;
  field.focus();
}

// Open evidence is newer than its row, and has an expected value where the row has none.
function takeOffered(row, kind, lack) {
  const place = row ?? one("#price");
  if (!one("[name=price]", place)) return;
  const value = one(".evidence", row ?? document)?.dataset[kind] ?? place.dataset[kind];
  if (value) take(place, value);
  else tell(lack);
}

document.addEventListener("click", (event) => {
  const control = event.target.closest(":is([data-row], [data-place]) :is(a, button)");
  if (!control || event.ctrlKey || event.metaKey) return;
  const place = placeOf(control);
  // By the second click of a double click, something else may be under the pointer.
  if (event.detail > 1) return event.preventDefault();
  if (control.matches("[data-dismisses]")) dismiss(place);
  else if (control.matches("[data-explains]")) toggleEvidence(place);
  else if (control.matches("[data-takes]")) take(one("#price") ?? place, control.dataset.takes);
  else return;
  event.preventDefault();
});

document.addEventListener("input", async ({ target }) => {
  // A question about a far correction is about the price as it was typed then.
  one(".problem", placeOf(target))?.remove();
  if (!target.form?.matches("[data-searches]")) return;
  const turn = ++searches;
  await new Promise((resume) => setTimeout(resume, SEARCH_PAUSE_MS));
  if (turn !== searches) return;
  const url = `${target.form.action}?${new URLSearchParams(new FormData(target.form))}`;
  const results = one("#results", (await load(url)).page);
  if (turn !== searches || !results) return;
  one("#results").replaceWith(results);
  history.replaceState(null, "", url);
});

// Enter in a note defers only while the note has kept the focus since `d`.
document.addEventListener("focusin", ({ target }) => {
  for (const note of all("[data-purpose]")) if (note !== target) endDeferral(note);
});

function endDeferral(note) {
  delete note.dataset.purpose;
  note.placeholder = note.ariaLabel;
}

function startNote(row, purpose) {
  const note = one("[name=note]", row);
  if (!note) return;
  note.focus();
  if (purpose !== "defer") return;
  note.dataset.purpose = purpose;
  note.placeholder = "Why? Then Enter";
}

function step(row, by) {
  const rows = all("[data-row]");
  (row ? rows[rows.indexOf(row) + by] : (one("[data-row].open") ?? rows[0]))?.focus();
}

function dismiss(row) {
  (one(".problem", row) ?? one(".evidence", row?.matches("[data-row]") ? row : null))?.remove();
  row?.focus();
}

const press = (row, action) => one(`[value=${action}]`, row)?.click();

// Each takes the row in hand, which is null until one has been chosen.
const KEYS = {
  j: (row) => step(row, 1),
  k: (row) => step(row, -1),
  c: (row) => press(row, "confirm"),
  e: (row) => one("[name=price]", row)?.focus(),
  x: (row) => takeOffered(row, "expected", "No expected value is shown for this price."),
  v: (row) => takeOffered(row, "otherValue", "No other source has another value."),
  d: (row) => one("[value=defer]", row) && startNote(row, "defer"),
  n: startNote,
  w: toggleEvidence,
  o: (row) => one("[data-opens]", row)?.click(),
  s: () => startNote(one("#sign-off")),
  Escape: dismiss,
  "/": () => one("[type=search]")?.select(),
};

function keyInField(event, row) {
  const field = event.target;
  const endsNote = event.key === "Enter" && field.name === "note" && row;
  if (endsNote && field.dataset.purpose === "defer") press(row, "defer");
  else if (event.key === "Escape" || (endsNote && !field.form.price?.value)) {
    field.blur();
    row?.focus();
  } else return;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  presses++;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const row = event.target.closest("[data-row]");
  if (event.target.matches("input")) return keyInField(event, row);
  // A key that is held down must not confirm its way down the list.
  if (!Object.hasOwn(KEYS, event.key) || (event.repeat && !"jk".includes(event.key))) return;
  event.preventDefault();
  KEYS[event.key](row);
});

for (const kind of ["keydown", "pointermove", "pointerdown"]) {
  document.addEventListener(kind, () => (lastTouched = Date.now()));
}

// Follow colleagues and new prices, but never move the list under someone's hands.
function mayRefresh() {
  const isInUse = one("input:focus, [aria-busy]") || Date.now() - lastTouched < 5000;
  return one("[data-refreshes]") && !document.hidden && !isInUse;
}

setInterval(async () => {
  if (!mayRefresh()) return;
  const shown = one("main");
  const { status, page } = await load(location.href).catch(() => ({}));
  if (status === 401) location.reload();
  else if (status !== 200) warnOfAge();
  else if (mayRefresh() && shown.isConnected) show(page);
}, REFRESH_MS);

// It goes with the next page that is swapped in.
function warnOfAge() {
  const warning = banner("Settlewatch cannot be reached, so this page may be out of date.", "warn");
  if (!one("#out-of-date")) one("main").prepend(Object.assign(warning, { id: "out-of-date" }));
}
