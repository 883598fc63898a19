// Where a person is, kept in the URL: #ask?thread=… or #review?folder=…&item=…

const viewOf = (hash) => (hash.startsWith("#review") ? "review" : "ask");

/** A bare #ask or #review means the place where this tab last was in that view. */
export function here() {
  const view = viewOf(location.hash);
  const query = location.hash.split("?")[1] ?? sessionStorage.getItem(`visprog-${view}`) ?? "";
  return { view, state: Object.fromEntries(new URLSearchParams(query)) };
}

/** With `step`, Back returns to the place before. */
export function markPlace(view, state, step = false) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  const hash = `#${view}?${query}`;
  sessionStorage.setItem(`visprog-${view}`, String(query));
  if (viewOf(location.hash) === view && location.hash !== hash) history[step ? "pushState" : "replaceState"](null, "", hash);
}
