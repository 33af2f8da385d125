// Quantities and colours, shared by the page's scripts.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

function timeUnit(ns) {
  return TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.9995) ?? TIME_UNITS.at(-1);
}

function duration(ns) {
  const [size, unit] = timeUnit(ns);
  const value = ns / size;
  return (size === 1 || Math.abs(value) >= 99.95 ? value.toFixed(0) : value.toPrecision(3)) + unit;
}

// A point in time, with as many digits as tell it from one that is `stepNs` away.
function instant(ns, stepNs, largestNs = ns) {
  const [size, unit] = timeUnit(largestNs);
  const digits = Math.max(0, Math.ceil(Math.log10(size / stepNs) - 1e-9));
  return (ns / size).toFixed(digits) + unit;
}

function quantity(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 })
    .replace("B", "G");
}

// The style sheet's colours, resolved for the theme in use.
function palette() {
  const probe = document.body.appendChild(document.createElement("i"));
  const names = ["text", "muted", "line", "card", "wash", "accent", "bad", "warn",
    "compute", "communication", "copy", "idle"];
  const colours = Object.fromEntries(names.map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  }));
  probe.remove();
  return { ...colours, isDark: isDark(), font: getComputedStyle(document.body).fontFamily };
}

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}
