import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Shortcuts, by `KeyboardEvent.key`. They are off while text is being typed. */
export function useKeys(actions: Record<string, () => void>) {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
      // Shift decides a letter's case, and Caps Lock does not.
      const letter = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
      const action = latest.current[event.key.length === 1 ? letter : event.key];
      if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
}

/** The size of the element that is given the reference. */
export function useSize<T extends HTMLElement = HTMLDivElement>() {
  const element = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const observer = new ResizeObserver(() => setSize({ width: target.clientWidth, height: target.clientHeight }));
    observer.observe(target);
    return () => observer.disconnect();
  }, []);
  return [element, size] as const;
}

/** A `ref` callback that brings its element into view when it appears. */
export const reveal = (element: Element | null) => element?.scrollIntoView({ block: "center" });

/** As `reveal`, for a list that should move no more than it must. */
export const keepInView = (element: Element | null) => element?.scrollIntoView({ block: "nearest" });

const scrolled = new Map<string, number>();

/** The properties for a scrolling list that is found again where it was left. `content` is null while it is awaited. */
export function useKeptScroll(content: string | null) {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (content === null || !ref.current) return;
    ref.current.scrollTop = scrolled.get(content) ?? 0;
    keepInView(ref.current.querySelector("[aria-current=true]"));
  }, [content]);
  return { ref, onScroll: () => content !== null && scrolled.set(content, ref.current?.scrollTop ?? 0) };
}
