const numbers = new Intl.NumberFormat("en");
const times = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const exactTimes = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

export function count(number: number): string {
  return numbers.format(number);
}

export function counted(number: number, one: string, many = `${one}s`): string {
  return `${count(number)} ${number === 1 ? one : many}`;
}

export function people(number: number): string {
  return counted(number, "person", "people");
}

/** Rounds down, so that 100% means all. */
export function percent(part: number, whole: number): string {
  return `${whole === 0 ? 0 : Math.floor((1000 * part) / whole) / 10}%`;
}

export function time(at: string): string {
  return times.format(new Date(at));
}

export function exactTime(at: string): string {
  return exactTimes.format(new Date(at));
}

/** `opted_out` as "Opted out". */
export function words(code: string): string {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}
