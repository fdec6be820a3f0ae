// The libraries, the server, addresses within the page, and keys.

import { h } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/hooks.mjs";
import htm from "./vendor/htm.mjs";

export { useEffect, useLayoutEffect, useRef, useState };
export const html = htm.bind(h);

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
export const address = (page, values = {}) => `#${page}?${query(values)}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const number = (count) => Math.round(count).toLocaleString("en");

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("kbzoo does not answer. Start `kbzoo review` again; what you decided before is saved.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export const get = (path, values = {}) => ask(`api/${path}?${query(values)}`);
export const post = (path, body) =>
  ask(`api/${path}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// The answer to a GET as `{value}` or `{error}`, or `{}` until it comes. Without a `path`, nothing is asked.
export function useAnswer(path, values = {}) {
  const [answer, setAnswer] = useState({});
  useEffect(() => {
    let isWanted = true;
    const keep = (result) => isWanted && setAnswer(result);
    if (path) get(path, values).then((value) => keep({ value }), (error) => keep({ error: error.message }));
    else setAnswer({});
    return () => (isWanted = false);
  }, [path, `${query(values)}`]);
  return answer;
}

// Calls `actions[key]` for a plain key press outside any field or dialog. A key that is held down acts once.
export function useKeys(actions) {
  useLayoutEffect(() => {
    const listener = (event) => {
      const isElsewhere = event.target.closest("input, select, dialog") || document.querySelector("dialog[open]");
      const action = actions[event.key.toLowerCase()];
      if (!action || isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    document.addEventListener("keydown", listener);
    return () => document.removeEventListener("keydown", listener);
  });
}
