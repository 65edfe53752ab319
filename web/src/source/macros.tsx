// The definitions of the macros that a line uses. Conditions are not followed, so each of a name's definitions is shown.

import { useContext, useMemo } from "preact/hooks";
import { Shown, useAnswer } from "../data/backend";
import type { Source } from "../data/generated";
import * as format from "../format";
import { filesOf } from "./whole";

const MOST_SHOWN = 20;
const LONGEST = 2000;

interface Definition {
  text: string;
  place: string;
}

function definitionsIn(source: Source | null | undefined, options: string): Map<string, Definition[]> {
  const all = new Map<string, Definition[]>();
  const add = (name: string, text: string, place: string) => {
    if (!all.has(name)) all.set(name, []);
    all.get(name)?.push({ text, place });
  };
  for (const [text, name = ""] of options.matchAll(/(?<!\S)-D ?(\w+)(?:"[^"]*"|\S)*/g)) add(name, text, "build option");
  for (const { file, texts } of source ? filesOf(source) : []) {
    for (let at = 0; at < texts.length; at++) {
      const [first, name] = [at, texts[at]?.match(/^\s*#\s*define\s+(\w+)/)?.[1]];
      while (name && texts[at]?.endsWith("\\")) at++;
      if (name)
        add(
          name,
          texts
            .slice(first, at + 1)
            .join("\n")
            .trim(),
          `${file}, line ${first + 1}`,
        );
    }
  }
  return all;
}

export function Macros({ build, line }: { build: string | null; line: string }) {
  const options = useContext(Shown)?.report.builds.find((row) => row.build === build)?.options ?? "";
  const { value: source } = useAnswer("source", { build: build ?? "" });
  const definitions = useMemo(() => definitionsIn(source, options), [source, options]);
  // The set grows as it is read, with the names that the definitions use.
  const [names, used] = [new Set(line.match(/\w+/g)), [] as Definition[]];
  for (const name of names) {
    for (const definition of definitions.get(name) ?? []) {
      used.push(definition);
      for (const inner of definition.text.match(/\w+/g) ?? []) names.add(inner);
    }
  }
  if (used.length === 0) return null;
  return (
    <section class="macros" aria-label="Macros">
      {used.slice(0, MOST_SHOWN).map(({ text, place }) => (
        <p key={place + text}>
          <code>{format.clipped(text, LONGEST)}</code> <span class="soft">{place}</span>
        </p>
      ))}
      {used.length > MOST_SHOWN && <p class="soft">{used.length - MOST_SHOWN} more are in the whole source.</p>}
    </section>
  );
}
