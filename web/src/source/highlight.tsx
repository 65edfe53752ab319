import { parser } from "@lezer/cpp";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import type { ComponentChildren } from "preact";

/** The C++ grammar stumbles on these, so it is shown blanks in their place. */
const QUALIFIERS =
  /\b(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only|read_write|restrict)\b/g;

const classes = tagHighlighter([
  { tag: [tags.keyword, tags.modifier], class: "keyword" },
  { tag: tags.typeName, class: "type" },
  { tag: [tags.literal, tags.string], class: "literal" },
  { tag: tags.comment, class: "comment" },
  { tag: [tags.processingInstruction, tags.meta], class: "directive" },
  { tag: [tags.function(tags.variableName), tags.function(tags.definition(tags.variableName))], class: "function" },
]);

const marked = (text: string, name: string) => <span class={`c-${name}`}>{text}</span>;

/** Highlights OpenCL C, a line for a line. */
export function highlight(texts: string[]): ComponentChildren[][] {
  const code = texts.map((text) => text.replace(/[\r\n]/g, "")).join("\n");
  const tree = parser.parse(code.replace(QUALIFIERS, (word) => " ".repeat(word.length)));
  const lines: ComponentChildren[][] = [[]];
  const plain = (text: string) =>
    text
      .split(new RegExp(`(${QUALIFIERS.source})`))
      .map((piece, index) => (index % 2 ? marked(piece, "keyword") : piece));
  highlightCode(
    code,
    tree,
    classes,
    (text, name) => lines.at(-1)?.push(name ? marked(text, name) : plain(text)),
    () => lines.push([]),
  );
  return lines;
}
