// One step in words: the command with its reasons, the texts read before it, and the triples.

function shareRow(attributes, lead, label, share) {
  const level = html("span");
  level.style.width = `${100 * share}%`;
  const bar = html("span", { class: "bar", "aria-hidden": true }, level);
  return html("li", attributes, lead, label, bar, html("span", {}, percent(share)));
}

function describeCommand(episode, step) {
  const isLast = step === episode.steps.at(-1);
  const reasons = step.reasons.map((reason, index) =>
    shareRow(
      { class: step.current.find((triple) => triple.id === reason.id)?.kind },
      html("span", { class: "rank" }, index + 1),
      html("span", {}, reason.sentence),
      reason.share,
    ),
  );
  const commands = [...step.alternatives];
  if (step.probability !== undefined && !commands.some((other) => other.command === step.command))
    commands.push({ command: step.command, probability: step.probability / 1000 });
  const alternatives = commands.map(({ command, probability }) => {
    const isDrawn = command === step.command;
    const lead = html(
      "span",
      isDrawn ? { role: "img", "aria-label": "drawn" } : {},
      isDrawn && "▸",
    );
    return shareRow(
      { class: isDrawn ? "drawn" : null },
      lead,
      html("code", {}, command),
      probability,
    );
  });
  const recalled = step.recalled.map(({ index, weight }) =>
    shareRow({}, html("span", {}, index), html("code", {}, episode.steps[index].command), weight),
  );
  const line = (id, label, text) =>
    text ? html("p", { class: "why", id }, html("b", {}, `${label}: `), text) : null;
  const outcome = html(
    "div",
    {},
    html(
      "div",
      { class: "prompt" },
      html("p", { class: "command" }, step.command),
      step.reward !== 0 &&
        html("p", { class: step.reward > 0 ? "gain" : "loss" }, `Score ${signed(step.reward)}`),
      isLast && html("small", {}, `The end: ${ending(episode)}`),
    ),
    line("because", "Because", step.because),
    line("purpose", "For", step.purpose),
    isLast &&
      episode.failure?.length > 0 &&
      html("p", {}, html("a", { href: "#failure" }, "What went wrong")),
    step.error !== undefined && html("p", { class: "loss" }, step.error),
    step.text.trim() !== "" && html("p", { class: "game reply" }, step.text.trim()),
  );
  const list = (id, title, rows) =>
    rows.length > 0 &&
    html("div", {}, html("h3", {}, title), html("ol", { class: "shares", id }, rows));
  const isListed = commands.some((other) => other.command === step.command);
  const share = step.because ? "The command's chance, were it not so" : "Attention · untested";
  return [
    outcome,
    html(
      "div",
      { class: "lists" },
      list("reasons", share, reasons),
      list("recalled", "Earlier steps read from memory", recalled),
      list("alternatives", isListed ? "Likeliest commands" : "Likelier commands", alternatives),
    ),
  ];
}

const ending = (episode) => (episode.end === "limit" ? "out of commands" : episode.end);

function describeReading(episode, index) {
  const [step, before] = [episode.steps[index], episode.steps[index - 1]];
  const texts = [
    ["Look", step.look],
    ["Inventory", step.inventory],
    before ? ["Previous reply", before.text] : ["Opening", episode.opening],
    ["Previous command", before?.typed ?? ""],
  ].map(([name, text]) => ({ name, text: text.trim(), marks: [] }));
  for (const quote of step.quotes) {
    // A quote does not name its text. One as short as "north" can only be the whole of it.
    const whole = texts.filter(({ text }) => text === quote.text.trim());
    [false, true].some((maySplit) =>
      [...whole, ...texts].some((text) => claimStretch(text, quote, maySplit)),
    );
  }
  return texts
    .filter(({ text }) => text)
    .map(({ name, text, marks }) => {
      let done = 0;
      const pieces = marks
        .sort((a, b) => a.start - b.start)
        .map(({ start, end, weight }) => {
          const plain = text.slice(done, start);
          done = end;
          return [plain, html("mark", { title: percent(weight) }, text.slice(start, end))];
        });
      return [html("dt", {}, name), html("dd", { class: "game" }, pieces, text.slice(done))];
    });
}

function describeQuotes({ quotes }) {
  const shares = quotes.map(({ text, weight }) => `“${text.trim()}” ${percent(weight)}`);
  return shares.length > 0 && `Marked: the words with the most attention. ${shares.join(", ")}.`;
}

/** Marks the first unmarked place where the quote stands, and says whether there was one. */
function claimStretch({ text, marks }, quote, maySplit) {
  const words = quote.text.trim();
  for (
    let start = text.indexOf(words);
    words && start >= 0;
    start = text.indexOf(words, start + 1)
  ) {
    const end = start + words.length;
    const splits = [start, end].some((at) => at > 0 && /^\w\w$/.test(text.slice(at - 1, at + 1)));
    const isFree = marks.every((mark) => end <= mark.start || mark.end <= start);
    if (isFree && (maySplit || !splits)) {
      marks.push({ start, end, weight: quote.weight });
      return true;
    }
  }
  return false;
}

function describeLegend(step) {
  return Object.entries(SUBGRAPH_NAMES).map(([kind, name]) => {
    const count = step.triples.filter((triple) => triple.kind === kind).length;
    const sample = svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": true }, shape(kind, 6));
    return html("li", {}, sample, name, " ", html("small", {}, count));
  });
}

function describeTriples(step) {
  const row = (tag, ...cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  const order = (a, b) => b.weight - a.weight || (a.kind === "older") - (b.kind === "older");
  const rows = [...step.triples]
    .sort(order)
    .map((t) => row("td", spelled(t), SUBGRAPH_NAMES[t.kind], t.weight ? percent(t.weight) : "–"));
  return [
    html("thead", {}, row("th", "Triple", "Sub-graph", "Attention")),
    html("tbody", {}, rows),
  ];
}
