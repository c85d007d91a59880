// How a class is reached from the keyboard: by its code, or by a part of its name.

/** The whole number that a class is or starts with, as in 2, 2.0 and "2 - severe"; otherwise NaN. */
const numberOf = (name) => Number(name.match(/^\s*(\d+)(?:[.,]0+)?(?![.,]?\d)/)?.[1]);

/** One digit, or two if there are more than nine classes. A class's own number is its code; the others get those left. */
export function codesOf(classes) {
  const numbers = classes.map(numberOf);
  const width = classes.length <= 9 || (classes.length === 10 && numbers.every((number) => number < 10)) ? 1 : 2;
  const size = 10 ** width;
  // Of the classes "1" and "1+", the first has the code 1, wherever it stands in the list.
  const ownerOf = (number) => (classes.includes(String(number)) ? classes.indexOf(String(number)) : numbers.indexOf(number));
  const spare = Array.from({ length: size }, (_, i) => (i + 1) % size).filter((code) => !numbers.includes(code));
  return numbers.map((number, i) => String(number < size && ownerOf(number) === i ? number : spare.shift()).padStart(width, "0"));
}

export const matches = (name, search) => name.toLowerCase().includes(search.trim().toLowerCase());

export function bestMatch(classes, search) {
  const word = search.trim().toLowerCase();
  const found = word ? classes.filter((name) => matches(name, word)) : [];
  return found.find((name) => name.length === word.length) ?? found.find((name) => name.toLowerCase().startsWith(word)) ?? found[0];
}
