// Conveniences only: every page and form works without this file.
"use strict";

const root = document.documentElement;
const find = (selector, within = document) => within.querySelector(selector);
root.classList.add("script");
if (localStorage.blackopsTheme) root.dataset.theme = localStorage.blackopsTheme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.blackopsTheme = root.dataset.theme = next === system ? "" : next;
}

function showLive(state) {
  const button = find("#live");
  if (!button) return;
  button.textContent = state;
  button.setAttribute("aria-pressed", state !== "Not updating");
  button.classList.toggle("lost", state === "Disconnected");
}

async function load(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // When a session ends, an application's login answers in the console's place.
  if (response.redirected || !find("main", page)) throw new Error("not a page of the console");
  return page;
}

// A page never changes under someone who is reading closely, typing or tabbing through it.
function isInUse() {
  const selected = !getSelection().isCollapsed;
  return selected || find("main :is(:popover-open, :focus-visible, details[open])");
}

// A new page has only the first stretch of a search, so one that has gone further keeps its rows.
let searchedOn = false;
function show(main) {
  for (const part of searchedOn ? ["#results", "#pager"] : []) {
    if (find(part)) find(part, main)?.replaceWith(find(part));
  }
  find("main").replaceWith(main);
}

async function refresh() {
  const wanted = () => !sessionStorage.blackopsStill && !document.hidden && !isInUse();
  if (wanted()) {
    try {
      const main = find("main", await load(location.href));
      if (wanted()) show(main);
      showLive(sessionStorage.blackopsStill ? "Not updating" : "Live");
    } catch {
      showLive("Disconnected");
    }
  }
  if (find("main[data-live]")) setTimeout(refresh, 5000);
  else find("#live")?.remove();
}

// The server stops a long search to answer in time. This asks for the rest until the page is full.
async function searchOn() {
  let next;
  while ((next = find("[data-unfinished]")) && !find("#results tbody tr:nth-child(50)")) {
    searchedOn = true;
    const page = await load(next.href);
    const rows = find("#results tbody");
    if (rows) rows.append(...page.querySelectorAll("#results tbody tr"));
    else find("#results").replaceWith(find("#results", page));
    find("#pager").replaceWith(find("#pager", page));
  }
}

function moveRow(step) {
  const links = [...document.querySelectorAll("main :is(tbody td:first-child a, a.concern)")];
  const row = document.activeElement.closest("tr, a.concern");
  const at = links.findIndex((link) => row?.contains(link));
  links[Math.max(0, Math.min(links.length - 1, at + step))]?.focus();
}

let lastKey;
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) return;
  const keys = {
    "/": () => find("#find")?.focus(),
    "?": () => find("#shortcuts")?.togglePopover(),
    j: () => moveRow(1),
    k: () => moveRow(-1),
    t: switchTheme,
  };
  const section = lastKey === "g" && find(`a[data-key="${CSS.escape(event.key)}"]`);
  const act = section ? () => section.click() : keys[event.key];
  lastKey = event.key;
  if (!act) return;
  event.preventDefault();
  act();
});

addEventListener("click", (event) => {
  if (event.target.id === "theme") switchTheme();
  if (event.target.id === "live") {
    sessionStorage.blackopsStill = sessionStorage.blackopsStill ? "" : "yes";
    showLive(sessionStorage.blackopsStill ? "Not updating" : "Live");
  }
});

addEventListener("DOMContentLoaded", () => {
  // A notice belongs to this load, and not to a reload or a bookmark.
  const address = new URL(location);
  if (address.searchParams.has("done")) {
    ["done", "count"].forEach((name) => address.searchParams.delete(name));
    history.replaceState(null, "", address);
  }
  if (sessionStorage.blackopsStill) showLive("Not updating");
  if (find("main[data-live]")) setTimeout(refresh, 2000);
  searchOn().catch(() => showLive("Disconnected"));
});
