// @ts-check
// Checks a form with the API server as it is filled in. The form works without this.

const pauseMilliseconds = 400;

/**
 * Gives the form's values as a browser would post them.
 * @param {HTMLFormElement} form
 */
function valuesOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/**
 * Takes only the problems and the YAML from the reply, so that typing is never disturbed.
 * @param {HTMLFormElement} form
 * @param {AbortSignal} signal
 */
async function check(form, signal) {
  const body = valuesOf(form);
  body.set(":step", "check");
  const reply = await fetch(form.action, { method: "POST", body, signal });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of page.querySelectorAll("[data-checked], #yaml")) {
    const shown = document.getElementById(part.id);
    if (shown && !shown.isEqualNode(part)) shown.replaceChildren(...part.childNodes);
    const input = document.getElementById(part.id.replace(/:problems$/, ""));
    if (input?.matches("input, select, textarea")) input.ariaInvalid = String(shown?.hasChildNodes());
  }
  if (reply.ok) document.getElementById("summary")?.remove();
  for (const fold of form.querySelectorAll("details:has(.problems p)")) fold.setAttribute("open", "");
}

/**
 * A line would drop the breaks of a pasted certificate or script.
 * @param {ClipboardEvent} event
 */
function growOnPaste(event) {
  const line = event.target;
  const text = event.clipboardData?.getData("text") ?? "";
  if (!(line instanceof HTMLInputElement) || !line.matches(".line > input") || !text.trim().includes("\n")) return;
  event.preventDefault();
  const lines = document.createElement("textarea");
  for (const { name, value } of line.attributes) lines.setAttribute(name, value);
  lines.value = line.value;
  lines.setRangeText(text, line.selectionStart ?? 0, line.selectionEnd ?? 0, "end");
  line.parentElement?.replaceWith(lines);
  lines.focus();
  lines.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * A browser would post a mistyped number as none.
 * @param {HTMLFormElement} form
 */
function mistyped(form) {
  return [...form.querySelectorAll("input")].find((input) => input.validity.badInput);
}

const form = document.getElementById("editor");
if (form instanceof HTMLFormElement) {
  let pending = new AbortController();
  let timer = 0;
  let posted = false;
  const cancel = () => {
    clearTimeout(timer);
    pending.abort();
    pending = new AbortController();
  };
  form.addEventListener("paste", growOnPaste);
  form.addEventListener("input", () => {
    document.getElementById("accepted")?.remove();
    document.getElementById("save")?.remove();
    document.getElementById("submit")?.classList.add("primary");
    cancel();
    // A failed check leaves the last one's findings, and posting the form says what is wrong.
    timer = setTimeout(() => check(form, pending.signal).catch(() => {}), pauseMilliseconds);
  });
  form.addEventListener("submit", (event) => {
    cancel();
    // A second press would find the name taken by the first.
    if (posted || mistyped(form)?.reportValidity() === false) event.preventDefault();
    posted ||= !event.defaultPrevented;
    setTimeout(() => (posted = false), 3000);
  });
}
