// @ts-check
// What every page has: the theme, the namespaces to choose from, and copying.

const root = document.documentElement;

document.getElementById("theme")?.addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `troth-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

const namespace = document.getElementById("namespace");
if (namespace instanceof HTMLInputElement) {
  namespace.addEventListener("change", () => namespace.value && namespace.form?.requestSubmit());
  // A browser suggests only names that hold what is in the box.
  namespace.addEventListener("focus", () => ([namespace.placeholder, namespace.value] = [namespace.defaultValue, ""]));
  namespace.addEventListener("blur", () => (namespace.value ||= namespace.defaultValue));
  namespace.addEventListener("focus", async () => {
    const reply = await fetch("/namespaces");
    /** @type {string[]} */
    const names = reply.ok ? await reply.json() : [];
    namespace.list?.replaceChildren(...names.map((name) => new Option(name)));
  }, { once: true });
}

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.copies) return;
  await navigator.clipboard.writeText(document.getElementById(target.dataset.copies)?.textContent ?? "");
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
