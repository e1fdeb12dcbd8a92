// Making elements. Strings only ever become text nodes, so game text cannot become markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replaces what an element holds. Arrays are spread, and null and false are left out. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const figure = (number, digits = 0) => number.toFixed(digits).replace("-", "−");
const signed = (number) => (number > 0 ? "+" : "") + figure(number);
const counted = (number, noun) => `${figure(number)} ${noun}${Math.abs(number) === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(Math.round(1000 * share) / 10)}%`);
const address = (episode, step, goal) =>
  `#episode=${episode.number}&step=${step}${goal ? `&outcome=${goal.step}` : ""}`;

const ruler = document.createElement("canvas").getContext("2d");

/** As much of `text` as fits in `room` pixels, and its width. */
function fitted(text, room, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  let shown = text;
  for (let kept = Math.min(text.length, 60); kept > 1; kept--) {
    if (ruler.measureText(shown).width <= room) break;
    shown = `${text.slice(0, kept - 1).trimEnd()}…`;
  }
  return { shown, width: ruler.measureText(shown).width };
}

/** The first of `options` with the least cost. */
function cheapest(options, cost) {
  const costs = options.map(cost);
  return options[costs.indexOf(Math.min(...costs))];
}

const upTo = (count) => [...Array(count).keys()];

/** Scrolls a large drawing only when one of its parts has left its view. */
function keepInView(view, selector) {
  const part = view.querySelector(selector)?.getBoundingClientRect();
  if (!part) return;
  const { top, bottom, left, right } = view.getBoundingClientRect();
  if (part.top < top + 20 || part.bottom > bottom - 20)
    view.scrollTop += part.top - (top + bottom) / 2;
  if (part.left < left || part.right > right)
    view.scrollLeft += (part.left + part.right - left - right) / 2;
}
