import { createHash } from "node:crypto";

/** The same seed gives the same choices. */
export class Random {
  #count = 0;

  constructor(private readonly seed: string) {}

  fraction(): number {
    const hash = createHash("sha256")
      .update(`${this.seed} ${this.#count++}`)
      .digest();
    return hash.readUInt32BE() / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  pick<Choice>(choices: readonly Choice[]): Choice {
    const choice = choices[Math.floor(this.fraction() * choices.length)];
    if (choice === undefined) throw new Error("There is nothing to pick from");
    return choice;
  }
}
