// Shows the server's page and sends the viewer's choices back. Streamlit calls this again with each new page.
export default function show({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".mettle") ?? mount(parentElement);
  // A refresh that was under way as the viewer followed a link brings the old page once more.
  const query = spell(data.query);
  if (query === root.leaving && query !== spell(location.search)) return;
  root.go = (link) => {
    root.leaving = query;
    setTriggerValue("go", link);
  };

  const fresh = document.createElement("template");
  fresh.innerHTML = data.html;
  const subject = root.querySelector("main")?.id;
  patchChildren(root, fresh.content);
  if (subject && subject !== root.querySelector("main").id) root.scrollIntoView();
  tick(root);
  root.querySelectorAll(".plot").forEach(readOut);
}

function spell(query) {
  const parameters = new URLSearchParams(query);
  parameters.sort();
  return parameters.toString();
}

function mount(parent) {
  const root = parent.appendChild(document.createElement("div"));
  root.className = "mettle";
  root.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="?"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    root.go(link.getAttribute("href"));
  });
  root.addEventListener("change", ({ target }) => {
    if (target.matches("select")) root.go(target.value);
    else if (target.reportValidity()) root.go(`${target.dataset.link}&round=${target.value}`);
  });
  root.addEventListener("pointermove", (event) => point(event.target.closest(".plot"), event.clientX));
  root.addEventListener("pointerout", (event) => point(event.target.closest(".plot"), null));
  const timer = setInterval(() => (root.isConnected ? tick(root) : clearInterval(timer)), 250);
  return root;
}

// Changes only what differs, so nothing flickers, and scrolling, selections and open pickers are left alone.
function patchChildren(shown, fresh) {
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...shown.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = shown.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    if (next?.nodeName === wanted.nodeName && next.id === wanted.id) {
      patch(next, wanted);
      next = next.nextSibling;
    } else {
      shown.insertBefore(wanted, next);
    }
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) return void (shown.nodeValue = wanted.nodeValue);
  if (shown.matches("input:focus")) return;
  const value = wanted.value;
  for (const { name } of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  patchChildren(shown, wanted);
  if (shown.matches("select, input")) shown.value = value;
}

function tick(root) {
  for (const clock of root.querySelectorAll("[data-until]")) {
    const left = Math.max(0, Math.ceil(clock.dataset.until - Date.now() / 1000));
    const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
    const text = `${Math.floor(left / 3600)}:${two(left / 60)}:${two(left)}`;
    if (clock.textContent !== text) clock.textContent = text;
  }
}

function point(plot, clientX) {
  if (!plot) return;
  const { left, width } = plot.getBoundingClientRect();
  plot.pointer = clientX === null || clientX > left + width ? null : (clientX - left) / width;
  readOut(plot);
}

// While the pointer is over a chart, its labels give the values at that round.
function readOut(plot) {
  const rounds = plot.dataset.rounds.split("|").map(Number);
  const [first, last] = [rounds[0], rounds.at(-1)];
  const pointing = plot.pointer != null;
  const aim = pointing ? first + plot.pointer * (last - first) : last;
  const nearest = rounds.reduce((best, round) => (Math.abs(round - aim) < Math.abs(best - aim) ? round : best));
  const cursor = plot.querySelector(".cursor");
  cursor.hidden = !pointing;
  cursor.style.left = `${(100 * (nearest - first)) / (last - first)}%`;
  cursor.dataset.label = `Round ${nearest.toLocaleString("en")}`;
  for (const value of plot.querySelectorAll("[data-readings]")) {
    const text = value.dataset.readings.split("|")[rounds.indexOf(nearest)];
    if (value.textContent !== text) value.textContent = text;
  }
}
