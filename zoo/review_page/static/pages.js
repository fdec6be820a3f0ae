// The pages of an entity, of a document, and of a search.

import { address, html, number, useAnswer, useEffect, useKeys, useRef } from "./base.js";
import { Chance, Entity, Fact, Key, Problem, Verdict } from "./parts.js";

// A page that is drawn from one answer of the server. Escape goes back.
const page = (path, Content) =>
  function Page({ place }) {
    const { value, error } = useAnswer(path, place);
    useKeys({ escape: () => history.back() });
    return html`<p class="back"><button onClick=${() => history.back()}><${Key} name="Esc" /> Back</button></p>
      <${Problem} text=${error} />
      ${value && html`<article class="card"><${Content} found=${value} place=${place} /></article>`}`;
  };

const List = ({ items, otherwise }) =>
  items.length ? html`<ul class="facts">${items.map((item) => html`<li>${item}</li>`)}</ul>` : html`<p class="note">${otherwise}</p>`;

export const EntityPage = page("entity", ({ found }) => {
  const fact = (row) => html`<${Fact} fact=${row} /><${Verdict} verdict=${row.verdict} />`;
  const proposal = (row) => html`<${Chance} value=${row.probability} /> <${Fact} fact=${row} />`;
  const source = (row) => html`<a href=${address("document", { text: row.document, at: row.number })}>${row.document}</a>
    <span class="note" dir="auto"> ${row.text}</span>`;
  return html`<h1><bdi>${found.name}</bdi> ${found.is_new && html`<span class="tag fresh">not in the KB</span>`}</h1>
    <p class="note">
      <code>${found.id}</code> ${found.types.map((type) => html`<span class="tag">${type}</span> `)}
      ${found.aliases.length > 0 && ` Also called ${found.aliases.slice(0, 20).join("; ")}`}
    </p>
    ${found.description && html`<p dir="auto">${found.description}</p>`}
    <div class="columns even">
      <section>
        <h2>Facts${found.fact_count > found.facts.length && `, of ${number(found.fact_count)}`}</h2>
        <${List} items=${found.facts.map(fact)} otherwise="The KB has none." />
      </section>
      <section>
        <h2>Proposals ${found.proposals.length > 0 && html`<a href=${address(found.is_new ? "new" : "proposals", { entity: found.id })}>Review these</a>`}</h2>
        <${List} items=${found.proposals.map(proposal)} otherwise="None is likely." />
      </section>
    </div>
    <h2>Documents</h2>
    <${List} items=${found.documents.map(source)} otherwise="None mentions it." />`;
});

export const DocumentPage = page("document", ({ found, place }) => {
  const current = useRef();
  useEffect(() => void current.current?.scrollIntoView({ block: "center" }), [found]);
  const piece = ([text, id]) => (id ? html`<${Entity} id=${id} name=${text} end="mention" />` : text);
  const read = (fact) => html`<li>
    <${Fact} fact=${fact} />
    ${fact.stance !== "states" && html` <span class="tag ${fact.stance}">${fact.stance}</span>`}
    ${fact.verdict ? html`<${Verdict} verdict=${fact.verdict} />` : fact.is_known && html` <span class="tag">in the KB</span>`}
  </li>`;
  const sentence = ({ number: at, pieces, read: facts }) => {
    const isCurrent = at === Number(place.at ?? 0);
    return html`<div class="sentence ${isCurrent ? "current" : ""}" ref=${isCurrent ? current : undefined}>
      <p dir="auto">${pieces.map(piece)}</p><ul class="facts">${facts.map(read)}</ul>
    </div>`;
  };
  const more = (at, label) => at != null && html`<p><a href=${address("document", { text: found.name, at })}>${label}</a></p>`;
  return html`<h1><bdi>${found.name}</bdi></h1>
    <p class="note">Each sentence, and what was read from it. <a href=${address("proposals", { document: found.name })}>Review its proposals</a></p>
    ${more(found.previous, "Earlier sentences")}${found.sentences.map(sentence)}${more(found.next, "Later sentences")}`;
});

export const SearchPage = page("search", ({ found, place }) => {
  const results = useRef();
  useEffect(() => void results.current.querySelector("a")?.focus(), [found]);
  const entity = (row) => html`<${Entity} ...${row} /> ${row.id !== row.name && html`<code>${row.id}</code>`}`;
  const source = (name) => html`<a href=${address("document", { text: name })}>${name}</a>`;
  return html`<h1>Names with “${place.text}”</h1>
    <div class="columns even" ref=${results}>
      <section><h2>Entities</h2><${List} items=${found.entities.map(entity)} otherwise="There are none." /></section>
      <section><h2>Documents</h2><${List} items=${found.documents.map(source)} otherwise="There are none." /></section>
    </div>`;
});
