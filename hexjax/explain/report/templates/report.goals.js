// The temporal explanation of one outcome. Every step that it names is a link.

const ENDINGS = { victory: "Victory", death: "Death", defeat: "Defeat", ended: "The end" };

function goalName({ kind, reward, step }) {
  const name = ENDINGS[kind] ?? signed(reward);
  return [html("b", {}, name), " ", html("small", {}, `step ${step}`)];
}

/** For an episode that did not win: what went wrong, with each repair linked to its step. */
function describeFailure(episode) {
  if (!episode.failure?.length) return null;
  const lines = episode.failure.map(([text, step]) =>
    html(
      "li",
      {},
      step === null ? text : html("a", { href: address(episode, step), "data-step": step }, text),
    ),
  );
  return [html("h2", {}, "What went wrong"), html("ul", { class: "lines" }, lines)];
}

function describeGoal(episode, goal) {
  if (!goal) {
    return html("p", { class: "note" }, "No reward, loss or ending of this episode is explained.");
  }
  const link = (step, ...children) =>
    html("a", { href: address(episode, step, goal), "data-step": step }, children);
  const links = (steps) =>
    html(
      "p",
      { class: "links" },
      steps.length ? steps.map((step) => [link(step, step), " "]) : "none",
    );
  const item = (step, status, text) => {
    const about = html(
      "span",
      { class: "about" },
      html("span", { class: "where" }, `Step ${step}`),
      " ",
      status,
    );
    return html("li", {}, link(step, about, text));
  };
  const claims = goal.claims.map(({ step, text, verified }) => {
    const [kind, words] = verified ? ["verified", "✓ verified"] : ["unverified", "? not verified"];
    return item(step, html("span", { class: kind }, words), text);
  });
  if (goal.escape)
    claims.push(item(goal.escape[0], html("span", {}, "↳ a way out"), goal.escape[1]));
  const command = html("code", {}, `> ${episode.steps[goal.step].command}`);
  claims.push(item(goal.step, html("span", {}, "◆ the outcome"), command));
  return [
    html("p", { class: "headline" }, goal.headline),
    html("ol", { class: "claims" }, claims),
    goal.claims.length > 0 &&
      html(
        "p",
        { class: "note" },
        "Verified: a replay of the game showed that the step was needed.",
      ),
    goal.route.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, `Moves and waits on the way: ${goal.route.length}`),
        links(goal.route),
      ),
    goal.filtered.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, "The steps that the paper's filters keep"),
        goal.filtered.map(([name, steps]) => [
          html("h3", {}, name.replaceAll("+", " + ")),
          links(steps),
        ]),
      ),
  ];
}

/** Marks the links to this step, and brings its claim into the list's view, not the page's. */
function pointAtClaims(index) {
  for (const link of document.querySelectorAll("#goal [data-step]")) {
    if (Number(link.dataset.step) === index) link.setAttribute("aria-current", "step");
    else link.removeAttribute("aria-current");
  }
  const claim = document.querySelector(".claims [aria-current]");
  if (!claim) return;
  const list = claim.closest(".claims");
  const least = claim.offsetTop + claim.offsetHeight - list.clientHeight;
  if (list.scrollTop < least || list.scrollTop > claim.offsetTop) list.scrollTop = claim.offsetTop;
}
