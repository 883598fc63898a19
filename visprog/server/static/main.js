import { showThread, startAsking } from "./ask.js";
import { byId } from "./dom.js";
import { here } from "./place.js";
import { showBatch, startReviewing } from "./review.js";

function showView() {
  const { view, state } = here();
  for (const name of ["ask", "review"]) {
    byId(`${name}-view`).hidden = name !== view;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : null;
  }
  (view === "review" ? showBatch : showThread)(state);
}

startAsking();
startReviewing();
addEventListener("hashchange", showView);
showView();
