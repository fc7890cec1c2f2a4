const [text, status, theme, matches] = ["text", "status", "theme", "matches"].map((id) =>
  document.getElementById(id),
);
const overview = document.getElementById("overview");
const currentView = () => document.querySelector(".run:target") ?? overview;

// Parsing every run as the page loads would take seconds in a large report.
function unpack(view) {
  const packed = view.querySelector("noscript");
  if (packed) packed.outerHTML = packed.textContent;
}

// Only the view on screen is filtered, which keeps typing quick in a report of any size.
function filter() {
  const view = currentView();
  unpack(view);
  const words = text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const isActive = words.length > 0 || status.value !== "";
  const hasWords = (item) => {
    const all = `${view.dataset.text ?? ""} ${item.dataset.text ?? ""} ${item.textContent}`;
    return words.every((word) => all.toLowerCase().includes(word));
  };

  let shown = 0;
  for (const item of view.querySelectorAll("[data-status]")) {
    const hasStatus = !status.value || item.dataset.status.split(" ").includes(status.value);
    const parts = item.matches(".rules") ? [...item.querySelectorAll("li")] : [item];
    for (const part of parts) part.hidden = !(hasStatus && hasWords(part));
    item.hidden = parts.every((part) => part.hidden);
    shown += parts.filter((part) => !part.hidden).length;
  }
  for (const group of view.querySelectorAll("[data-group]")) {
    group.hidden = !group.querySelector("[data-status]:not([hidden])");
    if (isActive && group.matches("details")) group.open = true;
  }
  matches.value = isActive ? `${shown} ${shown === 1 ? "match" : "matches"}` : "";
}

// Coming back from a run puts the focus on the link that led to it.
let opener;
overview.addEventListener("click", (event) => (opener = event.target.closest("a") ?? opener));
addEventListener("hashchange", () => {
  filter();
  if (currentView() === overview) opener?.focus();
});
addEventListener("pageshow", filter);

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    text.focus();
  } else if (event.key === "Escape" && currentView() !== overview) {
    location.hash = "overview";
  }
});

let isDark = matchMedia("(prefers-color-scheme: dark)").matches;
theme.addEventListener("click", () => {
  isDark = !isDark;
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
});

text.addEventListener("input", filter);
status.addEventListener("change", filter);
document.querySelector("search").hidden = false;
