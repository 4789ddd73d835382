// What an action would send: its commits, its files and its diff.
/** @import { Commit, Evidence, FileChange } from "./api.js" */
import { count, el } from "./dom.js";

const LINES_AT_ONCE = 1000;
/** A diff of at most this many lines starts open. */
const SHORT_DIFF = 60;
const SHORT_LIST = 8;
/** @type {Record<string, string>} */
const LINE_STYLES = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {string} oid */
export const short = (oid) => oid.slice(0, 12);

/** @param {Evidence} evidence */
export function renderEvidence({ commits, commitCount, dropped, files, fileCount, diff, diffCut }) {
  const patches = diff.split(/(?<=\n)(?=diff --git )/).filter(Boolean);
  const open = diff.split("\n").length <= SHORT_DIFF;
  const unclaimed = new Set(patches);
  const rows = files.map((file) => {
    const own = patches.find((patch) => patch.startsWith(`diff --git a/${file.path} b/${file.path}\n`));
    if (own) unclaimed.delete(own);
    return own ? patchOf(heading(file), own, open) : el("div", "file", ...heading(file));
  });
  // Git names a renamed file, or one with odd characters, differently in a patch.
  const others = [...unclaimed].map((patch) =>
    patchOf([el("code", "", patch.split("\n", 1)[0])], patch, open),
  );
  return el(
    "div",
    "evidence",
    listing(`${count(dropped.length, "commit")} would be lost`, dropped.map(commit), 0, "removed"),
    listing(count(commitCount, "commit"), commits.map(commit), commitCount - commits.length),
    listing(fileCount ? count(fileCount, "file") : "Changes", [...rows, ...others], fileCount - files.length),
    diffCut &&
      el(
        "p",
        "why",
        "The diff is cut: it is past 1 MiB, or too costly to make. An approval covers all of it.",
      ),
  );
}

/** @param {string} title @param {HTMLElement[]} rows @param {number} unlisted */
function listing(title, rows, unlisted, style = "") {
  const rest = rows.slice(SHORT_LIST);
  return (
    rows.length > 0 &&
    el(
      "section",
      "",
      el("h3", style, title),
      ...rows.slice(0, SHORT_LIST),
      rest.length > 0 && el("details", "", el("summary", "dim", `${rest.length} more`), ...rest),
      unlisted > 0 && el("p", "dim", `… and ${unlisted} that are not listed`),
    )
  );
}

/** @param {Commit} commit */
const commit = ({ id, subject, author }) =>
  el("div", "commit", el("code", "dim", id.slice(0, 7)), el("span", "", subject), el("span", "dim", author));

/** @param {FileChange} file */
const heading = ({ path, added, removed }) => [
  el("code", "", path),
  ...(added === null
    ? [el("span", "dim", "binary")]
    : [el("span", "added", `+${added}`), el("span", "removed", `−${removed}`)]),
];

/** Lines are drawn only when asked for, so a large diff costs nothing. @param {Node[]} title @param {string} patch @param {boolean} open */
function patchOf(title, patch, open) {
  const all = patch.replace(/\n$/, "").split("\n");
  const firstHunk = all.findIndex((line) => line.startsWith("@@"));
  const lines = all.filter((line, at) => at >= firstHunk || !/^(diff --git|index|---|\+\+\+) /.test(line));
  const body = el("pre", "");
  const draw = () => {
    body.append(
      ...lines
        .splice(0, LINES_AT_ONCE)
        .map((line) => el("div", LINE_STYLES[line.charAt(0)] ?? "", line || " ")),
    );
    more.textContent = `Show more (${count(lines.length, "line")} left)`;
    more.hidden = lines.length === 0;
  };
  const more = el("button", { type: "button", onclick: draw });
  if (open) draw();
  const ontoggle = () => body.hasChildNodes() || draw();
  return el("details", { open, ontoggle, className: "patch" }, el("summary", "file", ...title), body, more);
}
