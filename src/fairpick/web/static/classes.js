// How a class is reached from the keyboard: by its code, or by a part of its name.

/** 1 to 9, or two digits if there are more classes. Classes that are small numbers are their own codes. */
export function codesOf(classes) {
  const width = classes.length <= 9 || classes.every((name) => /^\d$/.test(name)) ? 1 : 2;
  const areNumbers = classes.every((name) => /^(0|[1-9]\d?)$/.test(name) && name.length <= width);
  return classes.map((name, i) => (areNumbers ? name : String((i + 1) % 100)).padStart(width, "0"));
}

export const matches = (name, search) => name.toLowerCase().includes(search.trim().toLowerCase());

export function bestMatch(classes, search) {
  const found = search.trim() ? classes.filter((name) => matches(name, search)) : [];
  return found.find((name) => name.length === search.trim().length) ?? found[0];
}
