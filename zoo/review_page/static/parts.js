// How a fact, a sentence and a graph path look, wherever they appear.

import { address, html, percent } from "./base.js";

export const Entity = ({ id, name, end }) =>
  html`<a class="entity ${end ?? ""}" href=${address("entity", { text: id })} title=${id}><bdi>${name}</bdi></a>`;

export function Fact({ fact, isMarked }) {
  const end = (slot) => html`<${Entity} id=${fact[slot]} name=${fact[`${slot}_name`]} end=${isMarked && slot || ""} />
    ${[slot, "both"].includes(fact.new) && html` <span class="tag fresh">new</span>`}`;
  return html`<span class="fact">
    ${end("subject")} <bdi class="relation" title=${fact.relation}>${fact.relation_name}</bdi> ${end("object")}
  </span>`;
}

const VERDICTS = { accept: "accepted", reject: "rejected", "wrong link": "rejected", skip: "skipped" };

export const Verdict = ({ verdict }) => verdict && html` <span class="tag ${VERDICTS[verdict]}">${VERDICTS[verdict]}</span>`;

export const Chance = ({ value }) => value != null && html`<span class="chance">${percent(value)}</span>`;

export const Problem = ({ text }) => text && html`<p class="problem" role="alert">${text}</p>`;

export const Key = ({ name }) => html`<kbd aria-hidden="true">${name}</kbd>`;

export const sourceOf = (piece) => address("document", { text: piece.document, at: piece.number });

export const Passage = ({ piece }) => html`<figure class="passage">
  <blockquote dir="auto">${piece.pieces.map(([text, end]) => (end ? html`<mark class=${end}>${text}</mark>` : text))}</blockquote>
  <figcaption>
    ${piece.stance !== "states" && html`<span class="tag ${piece.stance}">${piece.stance}</span> `}
    <a href=${sourceOf(piece)}>${piece.document}${piece.page != null && `, page ${piece.page}`}</a>
  </figcaption>
</figure>`;

// A step is written as -[name]->, <-[name]- or ~words~.
function Step({ text }) {
  const [kind, start, end] = { "-": ["forward", 2, -3], "<": ["backward", 3, -2], "~": ["alike", 1, -1] }[text[0]];
  return html`<span class="step ${kind}"><bdi>${text.slice(start, end)}</bdi></span>`;
}

export function Route({ piece }) {
  if (!piece.route) return html`<p class="note">${piece.text}</p>`;
  const last = piece.route.length - 1;
  const part = (text, place) =>
    place % 2
      ? html`<${Step} text=${text} />`
      : html`<bdi class="node ${place === 0 ? "subject" : place === last ? "object" : ""}">${text}</bdi>`;
  return html`<div class="route" role="img" aria-label=${piece.text}>${piece.route.map(part)}</div>`;
}
