// Every form works without this file. It saves page loads, and adds the keyboard.

const REFRESH_MS = 30_000;
const SEARCH_PAUSE_MS = 150;

const one = (selector, within = document) => within?.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const placeOf = (element) => element?.closest("[data-row], [data-place]");

let isBusy = false;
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

// Swap in a newer page, keeping what is half typed in the rows other than `finished`.
function show(page, finished) {
  for (const field of all("main [data-records] input:not([type=hidden])")) {
    const id = placeOf(field)?.id;
    const fresh = id && id !== finished && one(`[name=${field.name}]`, page.getElementById(id));
    if (fresh) fresh.value = field.value;
  }
  const focused = document.activeElement;
  one("main").replaceWith(one("main", page));
  const place = document.getElementById(placeOf(focused)?.id);
  const field = focused.matches("input") && one(`[name=${focused.name}]`, place);
  (field || place)?.focus({ preventScroll: true });
}

function showProblem(page, id) {
  const problem = one("#problem", page);
  const place = document.getElementById(id);
  if (!problem) return tell("The request failed. Reload the page to see what was recorded.");
  (one(".work td > div", place) ?? place ?? one(".heading")).append(problem);
  problem.scrollIntoView({ block: "nearest" });
}

function focusNextOpen(id) {
  const rows = all("[data-row]");
  const at = rows.findIndex((row) => row.id === id);
  if (at < 0) return;
  const onwards = [...rows.slice(at), ...rows.slice(0, at)];
  (onwards.find((row) => row.matches(".open")) ?? one("[action$='sign-off'] input"))?.focus();
}

async function record(form, button) {
  const place = placeOf(form);
  const id = place?.id;
  const body = new URLSearchParams(new FormData(form, button));
  form.setAttribute("aria-busy", "true");
  // `form.action` would be the buttons of that name.
  const { status, page } = await load(form.getAttribute("action"), { method: "POST", body });
  if (status === 401) return location.reload();
  if (status === 200) {
    place?.focus({ preventScroll: true });
    show(page, id);
    focusNextOpen(id);
    return tell(one("#notice", page).textContent);
  }
  one("#problem")?.remove();
  const isOvertaken = status === 409 && !one("#problem form", page);
  if (isOvertaken) show((await load(location.href)).page);
  showProblem(page, id);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-records]")) return;
  event.preventDefault();
  if (isBusy) return;
  isBusy = true;
  try {
    await record(form, event.submitter);
  } catch {
    tell("Settlewatch cannot be reached. Reload the page to see what was recorded.");
  } finally {
    isBusy = false;
    form.removeAttribute("aria-busy");
  }
});

// By the second click of a double click, another price's button may be under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-records] button")) event.preventDefault();
});

document.addEventListener("input", async ({ target }) => {
  // A question about a far correction is about the price as it was typed then.
  one("#problem", placeOf(target) ?? null)?.remove();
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
  const isInUse = isBusy || one("#problem, input:focus") || Date.now() - lastTouched < 5000;
  return one("[data-refreshes]") && !document.hidden && !isInUse;
}

setInterval(async () => {
  if (!mayRefresh()) return;
  const { status, page } = await load(location.href).catch(() => ({}));
  if (status === 401) location.reload();
  else if (status !== 200) tell("Settlewatch cannot be reached, so this page may be out of date.");
  else if (mayRefresh()) show(page);
}, REFRESH_MS);
