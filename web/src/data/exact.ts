/** Parses JSON, keeping as text the whole numbers that a double would round. */
export const parseExactly = (json: string) =>
  JSON.parse(json, (_, value, context?: { source?: string }) => {
    if (typeof value !== "number" || Number.isSafeInteger(value) || !Number.isInteger(value)) return value;
    // An older browser does not give the source.
    const source = context?.source ?? `about ${value}`;
    return /[.e]/.test(source) ? value : source;
  });
