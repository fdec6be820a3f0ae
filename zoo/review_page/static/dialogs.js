// Correcting a fact, reporting a link, and accepting a list. `send` rejects with the server's message.

import { html, number, percent, useAnswer, useLayoutEffect, useRef, useState } from "./base.js";
import { Chance, Problem } from "./parts.js";

function Dialog({ title, action, submit, close, children }) {
  const element = useRef();
  const [problem, setProblem] = useState();
  useLayoutEffect(() => element.current.showModal(), []);
  const onSubmit = (event) => {
    event.preventDefault();
    submit(new FormData(event.target)).then(close, (error) => setProblem(error.message));
  };
  return html`<dialog ref=${element} onClose=${close} aria-label=${title}>
    <form onSubmit=${onSubmit}>
      <h2>${title}</h2>
      ${children}
      <${Problem} text=${problem} />
      <footer><button type="button" onClick=${close}>Cancel</button>${action && html`<button class="yes">${action}</button>`}</footer>
    </form>
  </dialog>`;
}

// A field that suggests the entities or the documents with what has been typed in their names.
export function Finder({ name, label, initial, of = "entities", ...attributes }) {
  const [text, setText] = useState("");
  const found = useAnswer(text && "search", { text }).value?.[of] ?? [];
  return html`<label>${label}
    <input name=${name} defaultValue=${initial} list="found-${name}" autocomplete="off" onInput=${(event) => setText(event.target.value)} ...${attributes} />
    <datalist id="found-${name}">${found.map((item) => html`<option value=${item.id ?? item}>${item.name}</option>`)}</datalist>
  </label>`;
}

export const Relations = ({ relations, chosen }) =>
  relations.map(([id, name]) => html`<option value=${id} selected=${id === chosen}>${name}</option>`);

export function Correct({ card, relations, send, close }) {
  const submit = (form) => {
    const fact = ["subject", "relation", "object"].map((slot) => form.get(slot));
    return send("correct", { key: card.key, fact: form.has("swap") ? fact.toReversed() : fact, allow_new: form.has("new") });
  };
  return html`<${Dialog} title="Correct the fact" action="Accept this instead" submit=${submit} close=${close}>
    <${Finder} name="subject" label="Subject" initial=${card.subject} required />
    <label>Relation <select name="relation" autofocus><${Relations} relations=${relations} chosen=${card.relation} /></select></label>
    <${Finder} name="object" label="Object" initial=${card.object} required />
    <label class="choice"><input type="checkbox" name="swap" /> Exchange subject and object</label>
    <label class="choice"><input type="checkbox" name="new" /> A name that the KB lacks is a new entity</label>
  <//>`;
}

export const mentionsOf = (card) =>
  (card.evidence ?? []).flatMap((piece, sentence) =>
    (piece.pieces ?? []).filter(([, end]) => end).map(([text, end]) => ({ sentence, end, text, document: piece.document })),
  );

export function Unlink({ card, send, close }) {
  const mentions = mentionsOf(card);
  const submit = (form) => {
    const { sentence, end } = mentions[form.get("mention")];
    return send("unlink", { key: card.key, sentence, end });
  };
  const choice = (mention, place) => html`<label class="choice">
    <input type="radio" name="mention" value=${place} defaultChecked=${place === 0} />
    <span><mark class=${mention.end}>${mention.text}</mark> in ${mention.document} does not mean the entity “${card[`${mention.end}_name`]}”</span>
  </label>`;
  return html`<${Dialog} title="Report a wrong link" action="Reject and unlink" submit=${submit} close=${close}>
    ${mentions.map(choice)}
    <p class="note">From the next ingest on, those words are not linked to that entity anywhere in that document.</p>
  <//>`;
}

export function AcceptAll({ place, send, close }) {
  const { value, error } = useAnswer("list", place);
  const facts = value?.facts ?? [];
  const submit = () => send("accept-all", { keys: facts.map((fact) => [fact.subject, fact.relation, fact.object]) });
  const share = facts.reduce((sum, fact) => sum + fact.probability, 0) / facts.length;
  const action = facts.length > 0 && `Accept these ${number(facts.length)}`;
  return html`<${Dialog} title="Accept the filtered list" action=${action} submit=${submit} close=${close}>
    <${Problem} text=${error} />
    <p class="note">
      ${share > 0 && `About ${percent(share)} of them are true. `}
      ${value?.count > facts.length && `These are the first of ${number(value.count)}. `}One undo takes them all back.
    </p>
    <ul class="facts scroll" tabindex="0" aria-label="The facts to accept">
      ${facts.map((fact) => html`<li><${Chance} value=${fact.probability} /> ${fact.subject_name} <span class="relation">${fact.relation_name}</span> ${fact.object_name}</li>`)}
    </ul>
  <//>`;
}
