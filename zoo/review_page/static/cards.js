// The card of a fact, and that of two ids.

import { html, number, percent } from "./base.js";
import { Entity, Fact, Passage, Route, Verdict } from "./parts.js";

const Gauge = ({ value, label }) =>
  value != null && html`<div class="gauge"><strong>${percent(value)}</strong><span>${label}</span><progress value=${value} /></div>`;

export function FactCard({ card }) {
  const sentences = card.evidence.filter((piece) => piece.kind === "sentence");
  const paths = card.evidence.filter((piece) => piece.kind === "graph");
  return html`<article class="card">
    <header>
      <div>
        <h1><${Fact} fact=${card} isMarked /></h1>
        <p class="note">
          <span class="tag ${card.kind}">${card.kind}</span> ${card.reason}
          ${card.restates && ` The KB has ${card.restates}.`}
          ${card.new && ` Accepting it adds an entity${card.new_type ? ` (${card.new_type})` : ""}. If the KB has it under another name, correct it.`}
        </p>
      </div>
      <${Gauge} value=${card.probability} label="likely true" />
    </header>
    <div class="columns">
      <div>
        <h2>In the documents</h2>
        ${sentences.map((piece) => html`<${Passage} piece=${piece} />`)}
        ${!sentences.length && html`<p class="note">No sentence names both.</p>`}
        ${paths.length > 0 && html`<h2>In the graph</h2>`}
        ${paths.map((piece) => html`<${Route} piece=${piece} />`)}
      </div>
      <aside>
        <h2>The KB already says</h2>
        <ul class="facts">
          ${card.known.map((fact) => html`<li><${Fact} fact=${fact} /><${Verdict} verdict=${fact.is_fresh && "accept"} /></li>`)}
        </ul>
        ${!card.known.length && html`<p class="note">Nothing about either.</p>`}
      </aside>
    </div>
  </article>`;
}

const Side = ({ side, role }) => html`<section>
  <h2>${role}</h2>
  <p><code>${side.id}</code> ${side.types.map((type) => html`<span class="tag">${type}</span> `)}</p>
  ${side.aliases.length > 0 && html`<p class="note">Also called ${side.aliases.slice(0, 8).join("; ")}</p>`}
  ${side.description && html`<p dir="auto">${side.description}</p>`}
  <ul class="facts">${side.facts.map((fact) => html`<li><${Fact} fact=${fact} /></li>`)}</ul>
  ${side.fact_count > side.facts.length && html`<p class="note">and ${number(side.fact_count - side.facts.length)} more</p>`}
  ${!side.fact_count && html`<p class="note">It has no facts.</p>`}
</section>`;

export function PairCard({ card, isSwapped }) {
  const [kept, merged] = isSwapped ? card.sides.toReversed() : card.sides;
  return html`<article class="card">
    <header>
      <div>
        <h1>
          <${Entity} ...${kept} end="subject" /> <span class="relation">is the same as</span> <${Entity} ...${merged} end="object" />
        </h1>
        <p class="note">${card.reason}</p>
      </div>
      <${Gauge} value=${card.probability} label="likely the same" />
    </header>
    <div class="columns even"><${Side} side=${kept} role="This id stays" /><${Side} side=${merged} role="This id is merged into it" /></div>
  </article>`;
}
