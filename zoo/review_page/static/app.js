// The frame of the page. The address says what is shown, so reloading and going back both work.

import { render } from "preact";
import { address, html, number, useAnswer, useEffect, useKeys, useRef, useState } from "./base.js";
import { DocumentPage, EntityPage, SearchPage } from "./pages.js";
import { Key, Problem } from "./parts.js";
import { QUEUES, Queue } from "./queue.js";

const PAGES = new Map([["entity", EntityPage], ["document", DocumentPage], ["search", SearchPage]]);

function App() {
  const [hash, setHash] = useState(location.hash);
  const [counts, setCounts] = useState({});
  const { value: about, error } = useAnswer("about");
  const search = useRef();
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);

  const names = Object.keys(QUEUES);
  const [name, values] = hash.slice(1).split("?");
  const place = Object.fromEntries(new URLSearchParams(values));
  const Page = PAGES.get(name);
  const queue = names.includes(name) ? name : Page ? undefined : "proposals";
  useKeys({
    ...Object.fromEntries(names.map((other, index) => [index + 1, () => (location.hash = address(other))])),
    "/": () => search.current.select(),
  });
  const find = (event) => {
    event.preventDefault();
    location.hash = address("search", { text: search.current.value });
    search.current.blur();
  };
  const leaveField = (event) => event.key === "Escape" && event.target.matches("input, select") && event.target.blur();
  const tab = (other, index) => html`<a href=${address(other)} aria-current=${other === queue ? "page" : undefined}>
    <${Key} name=${index + 1} /> ${QUEUES[other][0]} ${other in counts && html`<small>${number(counts[other])}</small>`}
  </a>`;

  return html`<div onKeyDown=${leaveField}>
    <header class="top">
      <strong title=${about && `${about.run}, with decisions in ${about.log}`}>kbzoo</strong>
      <nav aria-label="Queues">${names.map(tab)}</nav>
      <form role="search" onSubmit=${find}><input ref=${search} required aria-label="Search" placeholder="Search   /" /></form>
    </header>
    <main>
      <${Problem} text=${error} />
      ${Page && html`<${Page} key=${hash} place=${place} />`}
      ${queue && about && html`<${Queue} key=${hash} place=${{ ...place, queue }} relations=${about.relations} setCounts=${setCounts} />`}
    </main>
  </div>`;
}

render(html`<${App} />`, document.body);
