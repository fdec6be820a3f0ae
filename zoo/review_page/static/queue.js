// A queue: its filter, its card, the keys that decide it, and the progress.

import { address, get, html, number, percent, post, query, useEffect, useKeys, useRef, useState } from "./base.js";
import { FactCard, PairCard } from "./cards.js";
import { AcceptAll, Correct, Finder, Relations, Unlink, mentionsOf } from "./dialogs.js";
import { Key, Problem, sourceOf } from "./parts.js";

// Each queue's title, its words for yes and for no, and what a probability is of.
export const QUEUES = {
  proposals: ["Proposals", "Accept", "Reject", "true"],
  new: ["New entities", "Accept", "Reject", "true"],
  suspects: ["Suspect facts", "Keep", "Remove", "true"],
  duplicates: ["Duplicates", "Merge", "Keep apart", "the same"],
};
const DONE = {
  accept: "Accepted", reject: "Rejected", skip: "Skipped", correct: "Corrected",
  "wrong link": "Unlinked", same: "Merged", different: "Kept apart",
};
const POLL_MS = 1000;

function Filters({ place, relations, form }) {
  const apply = (event) => {
    event.preventDefault();
    location.hash = address(place.queue, Object.fromEntries(new FormData(form.current)));
  };
  const isOfFacts = place.queue !== "duplicates";
  return html`<form class="filters" ref=${form} onSubmit=${apply} aria-label="Filter">
    ${isOfFacts && html`<label>Relation
      <select name="relation"><option value="">any</option><${Relations} relations=${relations} chosen=${place.relation} /></select>
    </label>`}
    <${Finder} name="entity" label="Entity" initial=${place.entity} placeholder="any" />
    ${isOfFacts && html`<${Finder} name="document" label="Document" of="documents" initial=${place.document} placeholder="any" />`}
    <label class="narrow">From probability <input name="least" type="number" min="0" max="1" step="any" placeholder="0" defaultValue=${place.least} /></label>
    <button><${Key} name="F" /> Filter</button>
    ${Object.keys(place).length > 1 && html`<a href=${address(place.queue)}>Clear</a>`}
  </form>`;
}

function Progress({ view: { progress, estimate }, place }) {
  const [, yes, no, meaning] = QUEUES[place.queue];
  const decided = progress.yes + progress.no;
  return html`<footer class="progress">
    <progress value=${decided} max=${decided + (estimate?.next ?? progress.matching) || 1} aria-label="Progress" />
    <p id="counts">
      <b>${number(decided)}</b> decided (${yes.toLowerCase()} ${number(progress.yes)}, ${no.toLowerCase()} ${number(progress.no)})
      ${progress.skipped > 0 && ` · ${number(progress.skipped)} skipped`} · <b>${number(progress.matching)}</b> to go
      ${estimate && html` · about <b>${percent(estimate.share)}</b> of the next ${estimate.next} are ${meaning}, and ${number(estimate.in_all)} in all`}
    </p>
    <p><a href="api/sheet.csv?${query(place)}" download>This list as a spreadsheet</a> · <a href="api/accepted.csv" download>Accepted facts</a></p>
  </footer>`;
}

export function Queue({ place, relations, setCounts }) {
  const [view, setView] = useState();
  const [problem, setProblem] = useState();
  const [dialog, setDialog] = useState();
  const [isSwapped, setSwapped] = useState(false);
  const [form, isBusy] = [useRef(), useRef(false)];

  const show = (answer) => {
    setView(answer);
    setCounts(answer.open);
    setProblem();
    setSwapped(false);
  };
  const complain = (error) => setProblem(error.message);
  const load = () => get("card", place).then(show, complain);
  useEffect(() => void load(), []);
  useEffect(() => {
    const timer = view?.is_ready === false && setTimeout(load, POLL_MS);
    return () => clearTimeout(timer);
  }, [view]);

  // The card changes only once the decision is on disk, and until then no other is taken.
  const send = async (path, body) => {
    if (isBusy.current) return;
    isBusy.current = true;
    try {
      show(await post(path, { ...place, ...body }));
    } finally {
      isBusy.current = false;
    }
  };
  const card = view?.card;
  const isPair = place.queue === "duplicates";
  const decide = (verdict) => card && (() => send("decide", { key: card.key, verdict, swap: isSwapped }).catch(complain));
  const open = (Dialog) => () => setDialog(() => Dialog);
  const source = card?.evidence?.find((piece) => piece.document);
  const [title, yes, no] = QUEUES[place.queue];
  const actions = [
    ["a", yes, decide("accept"), "yes"],
    ["r", no, decide("reject"), "no"],
    ["s", "Skip", decide("skip")],
    ["u", "Undo", view?.last && (() => send("undo", { id: view.last.id }).catch(complain))],
    isPair ? ["x", "Keep the other id", card && (() => setSwapped(!isSwapped))] : ["c", "Correct", card && open(Correct)],
    !isPair && ["w", "Wrong link", card && card.kind !== "contradicted" && mentionsOf(card).length > 0 && open(Unlink)],
    !isPair && ["o", "Source", source && (() => (location.hash = sourceOf(source)))],
    !isPair && place.queue !== "suspects" && ["b", "Accept all", card && open(AcceptAll)],
  ].filter(Boolean);
  useKeys({ ...Object.fromEntries(actions.map(([key, , act]) => [key, act])), f: () => form.current.elements[0].focus() });

  const waiting = isPair ? "Comparing the entities…" : "Judging each fact by a model that has not seen it. This can take as long as a fit, and you can review another queue meanwhile.";
  return html`<${Filters} place=${place} relations=${relations} form=${form} />
    <${Problem} text=${problem} />
    <div aria-live="polite">
      ${card && html`<${isPair ? PairCard : FactCard} card=${card} isSwapped=${isSwapped} />`}
      ${view?.is_ready === false && html`<article class="card empty"><progress aria-label="Working" /><p>${waiting}</p></article>`}
      ${view?.is_ready && !card && html`<article class="card empty">
        <h1>No ${title.toLowerCase()} are left here</h1>
        <p>Run <code>kbzoo ingest</code> and then <code>kbzoo update</code> or <code>kbzoo fit</code> to build on your decisions.</p>
      </article>`}
    </div>
    <div class="actions">
      <div>${actions.map(([key, label, act, kind]) =>
        html`<button class=${kind} disabled=${!act} onClick=${act || undefined} aria-keyshortcuts=${key}><${Key} name=${key.toUpperCase()} /> ${label}</button>`)}</div>
      <p class="note" role="status">${view?.last && `${DONE[view.last.verdict]}: ${view.last.text}`}</p>
    </div>
    ${view?.is_ready && html`<${Progress} view=${view} place=${place} />`}
    ${dialog && html`<${dialog} card=${card} place=${place} relations=${relations} send=${send} close=${() => setDialog()} />`}`;
}
