// Which episode, step and outcome are shown, and the keys, buttons and links that change them.

const { episodes, pool } = JSON.parse(byId("data").textContent);
const unpacked = new Map();
const shown = { episode: null, index: 0, goal: null, timeline: null };

/** Undoes the packing of contents.py. */
function unpack(packed) {
  const known = new Set();
  // Some games open with points, so the first step's score is not its reward.
  const firstReward = packed.goals.find((goal) => goal.step === 0)?.reward ?? 0;
  const steps = packed.steps.map((step, index) => {
    step.removed?.forEach((id) => known.delete(id));
    step.added?.forEach((id) => known.add(id));
    const weights = new Map(step.weights);
    const triple = (id, kind) => {
      const [subject, relation, object] = pool[id];
      const weight = Math.max(weights.get(id) ?? 0, 0) / 1000;
      return { id, subject, relation, object, kind, weight };
    };
    const current = pool[step.subgraphs].flatMap((ids, kind) =>
      ids.map((id) => triple(id, SUBGRAPHS[kind])),
    );
    const ids = new Set(current.map(({ id }) => id));
    const older = [...known].filter((id) => !ids.has(id)).map((id) => triple(id, "older"));
    return {
      ...step,
      look: pool[step.look],
      inventory: pool[step.inventory],
      command: pool[step.command],
      typed: pool[step.typed ?? step.command],
      because: pool[step.because],
      purpose: pool[packed.purposes?.[index] ?? step.purpose],
      text: pool[step.text],
      reward: index ? step.score - packed.steps[index - 1].score : firstReward,
      room: current.find((t) => t.subject === "you" && t.relation === "in")?.object,
      current,
      triples: [...current, ...older],
      reasons: (step.reasons ?? []).map(([s, w, id]) => ({
        sentence: pool[s],
        share: w / 1000,
        id,
      })),
      alternatives: (step.alternatives ?? []).map(([c, p]) => ({
        command: pool[c],
        probability: p / 1000,
      })),
      recalled: (step.recalled ?? []).map(([index, w]) => ({ index, weight: w / 1000 })),
      quotes: (step.quotes ?? []).map(([text, w]) => ({ text: pool[text], weight: w / 1000 })),
    };
  });
  const goals = packed.goals.map((goal) => ({
    ...goal,
    claims: goal.claims.map(([step, text, verified]) => ({ step, text: pool[text], verified })),
  }));
  const episode = { ...packed, opening: pool[packed.opening], steps, goals };
  return { ...episode, graph: layOutGraph(episode), map: layOutMap(episode) };
}

function press(group, chosen) {
  group.querySelectorAll("button").forEach((b, i) => b.setAttribute("aria-pressed", i === chosen));
}

function button(action, ...children) {
  const element = html("button", {}, children);
  element.addEventListener("click", action);
  return element;
}

function showEpisode(packed) {
  if (!unpacked.has(packed)) unpacked.set(packed, unpack(packed));
  const episode = (shown.episode = unpacked.get(packed));
  press(byId("episodes"), episodes.indexOf(packed));
  for (const part of [byId("transport"), document.querySelector(".panels")]) {
    part.hidden = !episode.steps.length;
  }
  byId("to-failure").hidden = !episode.failure?.length;
  if (!episode.steps.length) return;
  byId("timeline").setAttribute("aria-valuemax", episode.steps.length - 1);
  fill(byId("failure"), describeFailure(episode));
  if (byId("goals")) {
    const choose = (goal) => () => {
      showGoal(goal);
      go(goal.step);
    };
    fill(
      byId("goals"),
      episode.goals.map((goal) => button(choose(goal), goalName(goal))),
    );
  }
  showGoal(episode.goals.at(-1));
}

function showGoal(goal) {
  shown.goal = goal;
  if (byId("goals")) {
    press(byId("goals"), shown.episode.goals.indexOf(goal));
    fill(byId("goal"), describeGoal(shown.episode, goal));
  }
  showTimeline();
}

function showTimeline() {
  const width = Math.max(byId("timeline").clientWidth, 200);
  shown.timeline = { ...drawTimeline(shown.episode, shown.goal, width), width };
  fill(byId("timeline"), shown.timeline.element);
}

function showStep(wanted) {
  const { episode } = shown;
  const last = episode.steps.length - 1;
  if (last < 0) return;
  const index = (shown.index = Math.max(0, Math.min(wanted, last)));
  const step = episode.steps[index];
  const value = step.value === undefined ? "" : ` · value ${figure(step.value, 1)}`;
  fill(
    byId("position"),
    html("b", {}, `Step ${index}`),
    ` of 0–${last} · score ${figure(step.score)}${value}`,
    html("span", { class: "unseen" }, ` · ${step.command}`),
  );
  byId("timeline").setAttribute("aria-valuenow", index);
  for (const id of ["first", "previous"]) byId(id).setAttribute("aria-disabled", index === 0);
  for (const id of ["next", "last"]) byId(id).setAttribute("aria-disabled", index === last);
  shown.timeline.point(index);
  fill(byId("did"), describeCommand(episode, step));
  fill(byId("read"), describeReading(episode, index));
  fill(byId("read-note"), describeQuotes(step));
  fill(byId("legend"), describeLegend(step));
  fill(byId("graph"), drawGraph(episode.graph, index, step));
  keepInView(byId("graph").parentElement, '.badge[data-rank="1"]');
  fill(
    byId("graph-note"),
    "Arrows run from subject to object.",
    step.weights !== undefined && " Size is attention.",
    step.reasons.length > 0 && " The numbers are the reasons.",
  );
  fill(byId("map"), drawMap(episode.map, step));
  keepInView(byId("map-view"), ".here");
  fill(byId("listing").firstChild, `${counted(step.triples.length, "triple")}, as a table`);
  fill(byId("listing").lastChild, describeTriples(step));
  pointAtClaims(index);
}

let pendingAddress;

function remember() {
  clearTimeout(pendingAddress);
  pendingAddress = undefined;
  history.replaceState(null, "", address(shown.episode, shown.index, shown.goal));
}

/** Before a jump, so that Back returns to this step and to this place on the page. */
function leaveMark() {
  remember();
  history.replaceState({ top: scrollY }, "");
  history.pushState(null, "", location.href);
}

function go(index) {
  showStep(index);
  byId("missing").hidden = true;
  // Browsers limit how often the address may change, and a held key would pass that limit.
  if (pendingAddress === undefined) remember();
  clearTimeout(pendingAddress);
  pendingAddress = setTimeout(remember, 250);
}

/** Shows what the address names, or says that the page lacks it. */
function followAddress() {
  clearTimeout(pendingAddress);
  pendingAddress = undefined;
  const asked = new URLSearchParams(location.hash.slice(1));
  const number = asked.get("episode") ?? String(episodes[0].number);
  const index = asked.get("step") ?? "0";
  const packed = episodes.find((episode) => String(episode.number) === number);
  if ((packed ?? episodes[0]).number !== shown.episode?.number) showEpisode(packed ?? episodes[0]);
  const { goals } = shown.episode;
  const goal = goals.find(({ step }) => String(step) === asked.get("outcome")) ?? goals.at(-1);
  if (goal && goal !== shown.goal) showGoal(goal);
  const isNumber = /^\d+$/.test(index);
  showStep(packed && isNumber ? Number(index) : 0);
  const lacksStep = index !== "0" && (!isNumber || Number(index) !== shown.index);
  byId("missing").hidden = packed !== undefined && !lacksStep;
  fill(
    byId("missing"),
    packed
      ? `Episode ${number} has no step ${index}, so this is step ${shown.index}.`
      : [
          `Episode ${number} is not on this page, so this is episode ${episodes[0].number}. `,
          "If the run has it, ",
          html("code", {}, `hexjax explain RUN --episode ${/^\d+$/.test(number) ? number : "N"}`),
          " adds it.",
        ],
  );
}

function nextChange(direction) {
  let index = shown.index + direction;
  while (shown.episode.steps[index]?.reward === 0) index += direction;
  return index;
}

function onKey(event) {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const { target } = event;
  // Anywhere but on the timeline, Home and End scroll the page.
  const end = target === byId("timeline") ? { Home: 0, End: Infinity }[event.key] : undefined;
  const scrolls = target.matches(".scroller") && target.scrollWidth > target.clientWidth;
  if ((direction ?? end) === undefined || scrolls) return;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(end ?? (event.shiftKey ? nextChange(direction) : shown.index + direction));
}

function onPointer(event) {
  if (event.buttons !== 1) return;
  const timeline = byId("timeline");
  if (event.type === "pointerdown") timeline.setPointerCapture(event.pointerId);
  const index = shown.timeline.stepAt(event.clientX - timeline.getBoundingClientRect().left);
  if (index !== shown.index) go(index);
}

/** A link leads to a step, or to a section. Either way the address goes on naming the step. */
function onLink(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  leaveMark();
  if (link.dataset.step) {
    go(Number(link.dataset.step));
    if (byId("did").getBoundingClientRect().top < 0) byId("episode").scrollIntoView();
  } else {
    const section = document.querySelector(link.hash);
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  }
}

function episodeButton(packed) {
  const facts = [
    counted(packed.score, "point"),
    ending(packed),
    counted(packed.steps.length, "step"),
  ];
  const choose = () => {
    showEpisode(packed);
    go(0);
  };
  const name = `Episode ${packed.number}${packed.best ? ", the best" : ""}`;
  return button(choose, html("b", {}, name), " ", html("small", {}, facts.join(" · ")));
}

fill(byId("episodes"), episodes.map(episodeButton));
followAddress();
byId("first").addEventListener("click", () => go(0));
byId("previous").addEventListener("click", () => go(shown.index - 1));
byId("next").addEventListener("click", () => go(shown.index + 1));
byId("last").addEventListener("click", () => go(Infinity));
byId("timeline").addEventListener("pointerdown", onPointer);
byId("timeline").addEventListener("pointermove", onPointer);
document.addEventListener("click", onLink);
document.addEventListener("keydown", onKey);
window.addEventListener("popstate", ({ state }) => {
  followAddress();
  if (state) scrollTo(state); // the browser would scroll before the step's cards have their heights
});
window.addEventListener("resize", () => {
  if (!shown.episode.steps.length || shown.timeline.width === byId("timeline").clientWidth) return;
  showTimeline();
  shown.timeline.point(shown.index);
});
