import { AskView } from "./ask.js";
import { byId } from "./dom.js";
import { FoldersView } from "./folders.js";
import { here } from "./place.js";

const views = { ask: new AskView(), review: new FoldersView() };

function showView() {
  const { view, state } = here();
  for (const name of Object.keys(views)) {
    byId(`${name}-view`).hidden = name !== view;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  views[view].show(state);
}

addEventListener("hashchange", showView);
showView();
