// Builds elements and brings the page up to date. Strings only ever become text nodes and attribute values.

/** @typedef {Record<string, string | number | false | undefined>} Attributes */

const SHAPES = new Set(["svg", "path", "rect"]);

/**
 * @param {string} selector A tag and its classes, as in "div.card.wide".
 * @param {Attributes} attributes
 * @param {...Content} children
 */
export function el(selector, attributes = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) assign(element, name, String(value));
  }
  append(element, children);
  return element;
}

/** @param {Element} element @param {Content} content */
function append(element, content) {
  if (Array.isArray(content)) for (const child of content) append(element, child);
  else if (content) element.append(content);
}

/** @param {Element} element @param {string} name @param {string} value */
function assign(element, name, value) {
  // The content security policy forbids the attribute, and allows the property.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Makes `shown` look like `wanted` with the least change, so that focus, selection and scrolling survive.
 * @param {Element} shown @param {Element} wanted
 */
export function update(shown, wanted) {
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) assign(shown, name, value);
  const before = [...shown.childNodes];
  const after = [...wanted.childNodes];
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) shown.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element && node instanceof Element) update(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  for (const old of before.slice(after.length)) old.remove();
}
