// The bars of the answers, the histogram of confidence, and each video's timeline.
/* oxlint-disable no-unused-vars -- gallery.js calls the plots */

const BARS = 10, BINS = 20, COLOURS = 8;

function plotAnswers(among) {
  const counts = tally("answer", among), top = counts.slice(0, BARS);
  const rest = counts.slice(BARS).reduce((sum, [, count]) => sum + count, 0);
  const most = Math.max(rest, ...top.map(([, count]) => count));
  if (top.every(([answer]) => !isNaN(answer))) top.sort((a, b) => a[0] - b[0]);
  const bar = (tag, label, count) => {
    const fill = make("i");
    fill.style.width = `${(100 * count) / most}%`;
    return make(tag, "", make("span", "label", label), fill, make("span", "number", number(count)));
  };
  const bars = top.map(([answer, count]) => {
    const button = bar("button", answer, count), chosen = controls.answer.value === answer;
    button.setAttribute("aria-pressed", chosen);
    button.onclick = () => {
      choose("answer", chosen ? "" : answer);
      update();
    };
    return button;
  });
  if (rest) bars.push(bar("div", `${number(counts.length - BARS)} others`, rest));
  $("answers").replaceChildren(...bars);
}

function plotConfidence() {
  const bins = Array(BINS).fill(0);
  for (const { confidence } of shown) {
    if (confidence !== undefined) bins[Math.min(Math.floor(confidence * BINS), BINS - 1)]++;
  }
  const most = Math.max(1, ...bins);
  $("confidences").replaceChildren(...bins.map((count, n) => {
    const fill = make("i"), bin = make("span", "", fill);
    fill.style.height = count ? `max(2px, ${(100 * count) / most}%)` : "0";
    bin.title = `${percent(n / BINS)} to ${percent((n + 1) / BINS)}: ${number(count)}`;
    return bin;
  }));
}

function clock(time) {
  const two = (n) => (n < 10 ? `0${n}` : n);
  const minutes = Math.floor(time / 60), seconds = two(Number((time % 60).toFixed(3)));
  return minutes < 60 ? `${minutes}:${seconds}` : `${Math.floor(minutes / 60)}:${two(minutes % 60)}:${seconds}`;
}

// How much a frame holds: a count, or 1 for yes. Other answers have no size, and are told apart by colour.
const amount = ({ answer }) => (answer === "yes" ? 1 : answer === "no" ? 0 : answer ? Number(answer) : NaN);

function plotTimeline() {
  const clips = new Map();
  for (const row of rows.filter((row) => row.clip)) {
    if (!clips.has(row.clip)) clips.set(row.clip, []);
    clips.get(row.clip).push(row);
  }
  const frames = [...clips.values()].flat();
  const most = frames.reduce((top, row) => Math.max(top, amount(row) || 0), 0) || 1;
  const colours = new Map(tally("answer", frames).map(([answer], n) => [answer, `c${n % COLOURS}`]));
  $("timeline-card").hidden = !clips.size;
  $("timeline").replaceChildren(...[...clips].map(([clip, own]) => {
    own.sort((a, b) => a.time - b.time);
    const track = make("div", "track", ...stretches(own).map((stretch) => segment(stretch, most, colours)));
    const axis = [clock(own[0].time), make("b", "", clip), clock(own.at(-1).time)].map((each) => make("span", "", each));
    return make("div", "", track, make("div", "axis small muted", ...axis));
  }));
}

// Runs of frames with the same answer.
function stretches(frames) {
  const found = [];
  for (const row of frames) {
    const [first] = found.at(-1) ?? [];
    if (first && first.answer === row.answer && first.status === row.status) found.at(-1).push(row);
    else found.push([row]);
  }
  return found;
}

function segment(stretch, most, colours) {
  const [first] = stretch, size = amount(first), said = first.answer ?? first.status;
  const fill = make("i", first.status !== "ok" ? first.status : isNaN(size) ? colours.get(first.answer) : "");
  fill.style.height = isNaN(size) ? "100%" : `${(100 * Math.max(size, 0)) / most}%`;
  const button = make("button", "", fill, make("span", "", said));
  const until = stretch.length > 1 ? ` to ${clock(stretch.at(-1).time)}` : "";
  button.title = button.ariaLabel = `${clock(first.time)}${until}: ${said}`;
  button.style.flexGrow = stretch.length;
  button.onclick = ({ clientX, detail }) => { // a key opens the first frame
    const { left, width } = button.getBoundingClientRect();
    show(stretch[detail ? Math.floor(((clientX - left) / width) * stretch.length) : 0] ?? stretch.at(-1));
  };
  return button;
}
