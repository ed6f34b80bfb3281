// @ts-check
// Keeps a request's or a Promise's page up to date from its event stream.

const retryMilliseconds = 5000;

/**
 * Makes a node like another, touching only what differs, so that focus, a selection, scrolling and open folds all stay.
 * @param {Node} shown
 * @param {Node} wanted
 */
function align(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  olds.slice(news.length).forEach((old) => old.remove());
  news.forEach((next, i) => {
    const old = olds[i];
    if (!old) {
      shown.appendChild(next);
    } else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName && old.id === next.id) {
      for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
        const value = next.getAttribute(name);
        if (name === "open" || value === old.getAttribute(name)) continue;
        if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      align(old, next);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
}

/**
 * @param {HTMLElement} live
 * @param {string} html The server has escaped it.
 */
function show(live, html) {
  const state = () => document.getElementById("state")?.textContent?.trim() ?? "";
  const before = state();
  const scrolledUp = [...live.querySelectorAll(".tail")].filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 20);
  const next = document.createElement("template");
  next.innerHTML = html;
  align(live, next.content);
  for (const log of live.querySelectorAll(".tail")) {
    if (!scrolledUp.includes(log)) log.scrollTop = log.scrollHeight;
  }
  if (state() !== before) document.getElementById("announce")?.replaceChildren(state());
}

/**
 * @param {HTMLElement} live
 * @param {HTMLElement} offline
 */
function follow(live, offline) {
  /** @type {EventSource | undefined} */
  let source;
  let gone = false;
  let retry = 0;
  // A browser has only six connections to a host, so a hidden tab gives its own up.
  const connect = () => {
    clearTimeout(retry);
    source?.close();
    if (gone || document.hidden) return;
    let failures = 0;
    const opened = (source = new EventSource(live.dataset.stream ?? ""));
    opened.addEventListener("open", () => {
      failures = 0;
      offline.hidden = true;
    });
    opened.addEventListener("page", ({ data }) => show(live, JSON.parse(data)));
    opened.addEventListener("gone", ({ data }) => {
      gone = true;
      opened.close();
      document.querySelector("main > .note.Done")?.remove();
      show(live, JSON.parse(data));
    });
    opened.addEventListener("error", () => {
      const refused = opened.readyState === EventSource.CLOSED;
      // One break is routine: a stream ends with its token.
      if (refused || ++failures > 1) offline.hidden = false;
      if (refused) retry = setTimeout(connect, retryMilliseconds);
    });
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

const live = document.getElementById("live");
const offline = document.getElementById("offline");
if (live && offline) {
  for (const log of live.querySelectorAll(".tail")) log.scrollTop = log.scrollHeight;
  follow(live, offline);
}
