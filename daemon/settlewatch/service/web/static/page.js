// Every form works without this file. It saves page loads, and adds the keyboard.

const REFRESH_MS = 30_000;
const SEARCH_PAUSE_MS = 150;

// Finds nothing if `within` is null.
const one = (selector, within = document) => within?.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const placeOf = (element) => element.closest("[data-row], [data-place]");

let recording = Promise.resolve();
let searches = 0;
let lastTouched = 0;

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

// The element of `page` that stands where this row or field does.
function twinOf(element, page = document) {
  const place = page.getElementById(placeOf(element)?.id);
  return element.matches("input") ? (one(`[name=${element.name}]`, place) ?? place) : place;
}

// A price can change while it is being looked up. Its row goes on vouching for the value that was
// first shown, so that the next action on it is refused once, with the news.
function keepSeen(page, answered) {
  for (const seen of all("[data-row] [name=seen]")) {
    const twin = twinOf(seen, page);
    if (twin?.matches("input") && placeOf(seen).id !== answered) twin.value = seen.value;
  }
}

// Swap in a newer page. Keep the focus, and what is half typed unless it has just been recorded.
function show(page, { answered, isRecorded } = {}) {
  keepSeen(page, answered);
  const next = twinOf(document.activeElement, page);
  for (const field of all("main [data-records] input:not([type=hidden])")) {
    const twin = twinOf(field, page);
    if (!twin?.matches("input") || (isRecorded && placeOf(field).id === answered)) continue;
    Object.assign(twin, { value: field.value, placeholder: field.placeholder });
    Object.assign(twin.dataset, field.dataset);
  }
  one("main").replaceWith(one("main", page));
  next?.focus({ preventScroll: true });
}

function slotIn(id) {
  const place = document.getElementById(id);
  return one(".work td > div", place) ?? place ?? one(".heading");
}

function showProblem(page, id, lastFocus) {
  const problem = one("#problem", page);
  if (!problem) return tell("The request failed. Reload the page to see what was recorded.");
  slotIn(id).append(problem);
  problem.scrollIntoView({ block: "nearest" });
  if (one("input:focus")) return;
  (one("form", problem) ? problem : twinOf(lastFocus))?.focus();
}

// At once, not when the answer comes: the keys that follow are meant for the next price.
function moveOn(row) {
  const rows = all("[data-row]");
  const at = rows.indexOf(row);
  const onwards = at < 0 ? [] : [...rows.slice(at + 1), ...rows.slice(0, at)];
  (onwards.find((other) => other.matches(".open:not(:has([aria-busy]))")) ?? row)?.focus();
}

async function record(url, body, id, lastFocus) {
  const { status, page } = await load(url, { method: "POST", body });
  if (status === 401) return location.reload();
  if (status === 200) {
    // A refusal in another row stays in sight.
    const problem = one("#problem");
    const itsRow = problem && placeOf(problem)?.id;
    show(page, { answered: id, isRecorded: true });
    if (itsRow && itsRow !== id) slotIn(itsRow).append(problem);
    return tell(one("#notice", page).textContent);
  }
  one("#problem")?.remove();
  tell("");
  const isOvertaken = status === 409 && !one("#problem form", page);
  if (isOvertaken) show((await load(location.href)).page, { answered: id });
  showProblem(page, id, lastFocus);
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
  // A refusal in a row that a colleague has finished has had its say.
  one(".item:not(:has(form)) #problem")?.remove();
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form, event.submitter));
  moveOn(place);
  // One after the other, so that an older page never replaces a newer.
  recording = recording
    .then(() => record(form.getAttribute("action"), body, place?.id, lastFocus))
    .catch(() => tell("Settlewatch cannot be reached. Reload the page to see what was recorded."))
    .finally(() => (form.ariaBusy = null));
});

// By the second click of a double click, something else may be under the pointer.
document.addEventListener("click", (event) => {
  const isOnControl = event.target.closest(":is([data-row], [data-place]) :is(a, button)");
  if (event.detail > 1 && isOnControl) event.preventDefault();
});

document.addEventListener("click", (event) => {
  const place = event.target.matches("[data-dismisses]") && placeOf(event.target);
  if (!place) return;
  event.preventDefault();
  dismiss(place);
});

document.addEventListener("input", async ({ target }) => {
  // A question about a far correction is about the price as it was typed then.
  one("#problem", placeOf(target))?.remove();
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

function step(row, by) {
  const rows = all("[data-row]");
  (row ? rows[rows.indexOf(row) + by] : (one("[data-row].open") ?? rows[0]))?.focus();
}

function startNote(row, purpose) {
  const note = one("[name=note]", row);
  if (!note) return;
  note.dataset.purpose = purpose;
  note.placeholder = purpose === "defer" ? "Why? Then Enter" : "Note";
  note.focus();
}

function dismiss(row) {
  one("#problem")?.remove();
  row?.focus();
}

const press = (row, action) => one(`[value=${action}]`, row)?.click();

// Each takes the row in hand, which is null until one has been chosen.
const KEYS = {
  j: (row) => step(row, 1),
  k: (row) => step(row, -1),
  c: (row) => press(row, "confirm"),
  e: (row) => one("[name=price]", row)?.focus(),
  d: (row) => startNote(row, "defer"),
  n: (row) => startNote(row, "note"),
  o: (row) => one("[data-opens]", row)?.click(),
  Escape: dismiss,
  "/": () => one("[type=search]")?.select(),
};

function keyInField(event, row) {
  const field = event.target;
  const endsNote = event.key === "Enter" && field.name === "note" && row;
  if (endsNote && field.dataset.purpose === "defer") press(row, "defer");
  else if (event.key === "Escape" || (endsNote && !field.form.price.value)) {
    field.blur();
    row?.focus();
  } else return;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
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
  const isInUse = one("#problem, input:focus, [aria-busy]") || Date.now() - lastTouched < 5000;
  return one("[data-refreshes]") && !document.hidden && !isInUse;
}

setInterval(async () => {
  if (!mayRefresh()) return;
  const shown = one("main");
  const { status, page } = await load(location.href).catch(() => ({}));
  if (status === 401) location.reload();
  else if (status !== 200) tell("Settlewatch cannot be reached, so this page may be out of date.");
  else if (mayRefresh() && shown.isConnected) show(page);
}, REFRESH_MS);
