import { type Api, bodyOf, randomKey } from "./api.js";
import { unlessGone } from "./errors.js";
import { Queues } from "./queues.js";
import type { Group, GroupDetails, NewGroup, Role } from "./types.js";

/** Changes to groups, made as the user. Each shows in the conversation's `details` soon after. */
export class Groups {
  readonly #api: Api;
  readonly #queues = new Queues();

  constructor(api: Api) {
    this.#api = api;
  }

  /** The user is its owner. Those who refuse the user's messages are left out of `members`. */
  create(group: NewGroup): Promise<Group> {
    return bodyOf(
      this.#api.client.POST("/v1/groups", {
        params: { header: { "Idempotency-Key": randomKey() } },
        body: { ...group, owner_id: this.#api.userId },
      }),
    );
  }

  async update(groupId: string, details: GroupDetails): Promise<void> {
    const request = { params: { path: { id: groupId } }, body: details };
    await this.#queues.run(groupId, () => this.#api.client.PATCH("/v1/groups/{id}", request));
  }

  /** Adds a member, or gives one a role. */
  async add(groupId: string, userId: string, role?: Role): Promise<void> {
    const request = { params: { path: { id: groupId, user: userId } }, body: { role } };
    await this.#queues.run(groupId, () =>
      this.#api.client.PUT("/v1/groups/{id}/members/{user}", request),
    );
  }

  async remove(groupId: string, userId: string): Promise<void> {
    const params = { path: { id: groupId, user: userId } };
    await this.#queues.run(groupId, () =>
      this.#api.client.DELETE("/v1/groups/{id}/members/{user}", { params }),
    );
  }

  async leave(groupId: string): Promise<void> {
    await unlessGone(this.remove(groupId, this.#api.userId));
  }

  async end(groupId: string): Promise<void> {
    const params = { path: { id: groupId } };
    await this.#queues.run(groupId, () =>
      unlessGone(this.#api.client.DELETE("/v1/groups/{id}", { params })),
    );
  }
}
