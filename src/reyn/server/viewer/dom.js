// Every element is made here. A string is only ever a text node or an attribute's value.

export const find = (selector) => document.querySelector(selector);

export const el = (tag, ...rest) => build((name) => document.createElement(name), tag, ...rest);

export const svg = (tag, ...rest) =>
  build((name) => document.createElementNS("http://www.w3.org/2000/svg", name), tag, ...rest);

/** `tag` is `name.class.class`. An attribute that is a function listens for the event of its name. */
function build(create, tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (isShown(value)) element.setAttribute(key, value);
  }
  for (const child of children.flat()) if (isShown(child)) element.append(child);
  return element;
}

const isShown = (value) => value !== null && value !== undefined && value !== false;

/**
 * Gives a function that shows `[key, make]` pairs in `parent`. An element stays where it is for as long as its key
 * does, so a live update keeps the focus, the selection, typed text and whatever was unfolded.
 */
export function keyed(parent) {
  let made = new Map();
  return (pairs) => {
    made = new Map(pairs.filter(Boolean).map(([key, make]) => [key, made.get(key) ?? make()]));
    const wanted = new Set(made.values());
    for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
    let next = parent.firstElementChild;
    for (const element of wanted) {
      if (element === next) next = next.nextElementSibling;
      else parent.insertBefore(element, next);
    }
  };
}

/** A fold whose content is made when it is first opened. */
export function fold(tag, summary, makeContent, isOpen = false) {
  const details = el(tag, { open: isOpen && "" }, el("summary", {}, summary));
  const fill = () => details.open && details.children.length === 1 && details.append(makeContent());
  details.addEventListener("toggle", fill);
  fill();
  return details;
}
