// Random actions, each done through a client and then to the model.

import assert from "node:assert/strict";
import type { Inbox, Schemas } from "@fanfare/client";
import { eventually } from "../support/eventually.js";
import type { Random } from "../support/random.js";
import { textOf } from "./check.js";
import { type Message, Model } from "./model.js";
import { backend } from "./stack.js";

interface Turn {
  inbox: Inbox;
  user: string;
  peer: string;
  text: string;
}

export class Run {
  readonly model = new Model();

  constructor(
    private readonly random: Random,
    private readonly owner: string,
    /** Takes messages only from those whom they follow. */
    private readonly careful: string,
    private readonly devices: Map<string, Inbox[]>,
  ) {}

  async getTogether(): Promise<void> {
    await backend("PUT", `/users/${this.careful}/preferences`, { messages_from: "followed" });
    for (const user of this.#others(this.careful)) {
      await backend("PUT", `/users/${user}/followers/${this.careful}`);
    }
    for (const name of ["Brass", "Strings"]) {
      const { id } = await this.#deviceOf(this.owner).groups.create({ name });
      this.model.groups.set(id, [this.owner]);
      await this.#told(id, "created");
      for (const user of this.#others(this.owner)) {
        await this.#deviceOf(this.owner).groups.add(id, user);
        this.model.groups.get(id)?.push(user);
        await this.#told(id, "added");
      }
    }
  }

  async act(step: number): Promise<void> {
    const { random, model } = this;
    const user = random.pick([...this.devices.keys()]);
    const isGroup = random.chance(0.4);
    const peer = random.pick(isGroup ? [...model.groups.keys()] : this.#others(user));
    const turn = { inbox: this.#deviceOf(user), user, peer, text: `${step} 🎺` };
    const { messages } = model.between(user, peer);

    if (isGroup && user !== this.owner && random.chance(0.15)) return this.#joinOrLeave(turn);
    if (messages.length === 0 || random.chance(0.3)) return this.#write(turn);
    const message = random.pick(messages);
    const choices: [weight: number, action: () => Promise<void>][] = [
      [4, () => this.#write(turn, message.id)],
      [6, () => this.#react(turn, message)],
      [5, () => this.#edit(turn, message)],
      [4, () => this.#unsend(turn, message)],
      [5, () => this.#mark(turn, message)],
      [3, () => this.#delete(turn, message)],
      [1, () => this.#clear(turn)],
      [4, () => this.#configure(turn)],
      [2, () => this.#meetAStranger(step)],
      [1, () => this.#acceptARequest(turn.text)],
      [isGroup ? 0 : 1, () => this.#broadcast(turn)],
    ];
    const actions = choices.flatMap(([weight, action]) =>
      Array.from({ length: weight }, () => action),
    );
    await random.pick(actions)();
  }

  async #write(turn: Turn, replyTo?: string): Promise<void> {
    const { inbox, user, peer, text } = turn;
    const result = await inbox.send(peer, text, { replyTo });
    if (!this.#mayWrite(turn)) {
      assert.equal(result.ok, false);
      for (const { client_ref } of inbox.conversation(peer).outgoing) inbox.discard(client_ref);
      return;
    }
    if (!result.ok) throw result.error;
    this.model.between(user, peer).isRequest = false;
    await this.#arrives({ id: result.id, text, sender: user, isChat: true, replyTo }, peer);
  }

  async #react(turn: Turn, message: Message): Promise<void> {
    const reaction = this.random.pick(["👍", "🎉", null]);
    const reacting = turn.inbox.react(message.id, reaction);
    if (!message.isChat) return assert.rejects(reacting, { status: 422 });
    if (!this.#mayWrite(turn)) return assert.rejects(reacting, { status: 403 });
    await reacting;
    if (message.reactions.get(turn.user) === reaction) return;
    message.reactions.delete(turn.user);
    if (reaction) message.reactions.set(turn.user, reaction);
  }

  async #edit(turn: Turn, message: Message): Promise<void> {
    const editing = turn.inbox.edit(message.id, turn.text);
    const isAllowed = message.sender === turn.user && this.#mayWrite(turn);
    if (!isAllowed) return assert.rejects(editing, { status: 403 });
    await editing;
    message.text = turn.text;
  }

  async #unsend({ inbox, user }: Turn, message: Message): Promise<void> {
    const unsending = inbox.unsend(message.id);
    if (message.sender !== user) return assert.rejects(unsending, { code: "not_sender" });
    await unsending;
    this.model.unsend(message);
  }

  async #mark({ inbox, user, peer }: Turn, message: Message): Promise<void> {
    const receipt = this.random.chance(0.5);
    await inbox.markRead(peer, { upTo: message.id, receipt });
    this.model.mark(user, peer, message, receipt);
  }

  async #delete({ inbox, user, peer }: Turn, message: Message): Promise<void> {
    await inbox.delete(message.id);
    this.model.between(user, peer).remove(message);
  }

  async #clear({ inbox, user, peer }: Turn): Promise<void> {
    await inbox.clear(peer);
    this.model.between(user, peer).messages = [];
  }

  async #configure({ inbox, user, peer }: Turn): Promise<void> {
    const settings = { [this.random.pick(["muted", "pinned"])]: this.random.chance(0.5) };
    await inbox.configure(peer, settings);
    Object.assign(this.model.between(user, peer), settings);
  }

  async #broadcast({ user, peer, text }: Turn): Promise<void> {
    const body = { sender_id: peer, audience: { users: [user] }, parts: [{ type: "text", text }] };
    const { id } = await backend<Schemas["Broadcast"]>("POST", "/broadcasts", body);
    await eventually(() => backend("GET", `/users/${user}/messages/${id}`));
    this.model.add({ id, text, sender: peer, isChat: false, replyTo: undefined }, [[user, peer]]);
  }

  async #meetAStranger(step: number): Promise<void> {
    const sender = `${Number(this.owner) + 1000 + step}`;
    const text = `stranger ${step}`;
    const body = { sender_id: sender, recipient_id: this.careful, parts: [{ type: "text", text }] };
    const { id } = await backend<Schemas["Sent"]>("POST", "/messages", body);
    await this.#arrives({ id, text, sender, isChat: true, replyTo: undefined }, this.careful);
    this.model.between(this.careful, sender).isRequest = true;
  }

  async #acceptARequest(text: string): Promise<void> {
    const user = this.careful;
    const request = [...this.model.screen(user)].find(([, { isRequest }]) => isRequest);
    if (!request) return;
    const [peer, conversation] = request;
    const inbox = this.#deviceOf(user);
    if (this.random.chance(0.5)) return this.#write({ inbox, user, peer, text });
    await inbox.accept(peer);
    conversation.isRequest = false;
  }

  async #joinOrLeave({ inbox, user, peer: group }: Turn): Promise<void> {
    const members = this.model.groups.get(group) ?? [];
    if (!members.includes(user)) {
      // Only the backend can add back someone who left.
      await backend("PUT", `/groups/${group}/members/${user}`, {});
      members.push(user);
      return this.#told(group, "added");
    }
    const leaves = this.random.chance(0.5);
    if (leaves) await inbox.groups.leave(group);
    else await this.#deviceOf(this.owner).groups.remove(group, user);
    await this.#told(group, leaves ? "left" : "removed");
    members.splice(members.indexOf(user), 1);
  }

  /** The group tells its members of a change. Only the id is taken from Fanfare. */
  async #told(group: string, text: string): Promise<void> {
    const { id } = await eventually(async () => {
      const path = `/users/${this.owner}/conversations/${group}/messages?limit=1`;
      const [latest] = (await backend<Schemas["Page_MessageItem"]>("GET", path)).items;
      assert.ok(latest && !this.model.knows(latest.id) && textOf(latest) === text);
      return latest;
    });
    await this.#arrives({ id, text, sender: group, isChat: false, replyTo: undefined }, group);
  }

  /** A group's copies follow the reply, and the next action must not pass them. */
  async #arrives(message: Omit<Message, "reactions">, recipient: string): Promise<void> {
    const members = this.model.groups.get(recipient);
    for (const member of members ?? []) {
      await eventually(() => backend("GET", `/users/${member}/messages/${message.id}`));
    }
    this.model.add(
      message,
      members?.map((member) => [member, recipient]) ?? [
        [message.sender, recipient],
        [recipient, message.sender],
      ],
    );
  }

  #mayWrite({ user, peer }: Turn): boolean {
    return this.model.groups.get(peer)?.includes(user) ?? true;
  }

  #others(user: string): string[] {
    return [...this.devices.keys()].filter((other) => other !== user);
  }

  #deviceOf(user: string): Inbox {
    return this.random.pick(this.devices.get(user) ?? []);
  }
}
