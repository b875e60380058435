"""A push gateway: it reads Fanfare's hints, one on each line, and posts pushes with badges."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

import httpx

Json = dict[str, Any]

LOG = logging.getLogger("pushes")

FANFARE = httpx.Client(
    base_url=os.environ["FANFARE_DM_URL"],
    headers={"Authorization": f"Bearer {os.environ['FANFARE_API_KEY']}"},
)
PUSH_SERVICE = httpx.Client(base_url=os.environ["PUSH_URL"])

USERS_PER_CALL = 500
# These can change the badge, and are no reason to ring.
SILENT_KINDS = {"read", "recall", "clear", "settings"}


def read_badges(user_ids: list[str]) -> dict[str, int | None]:
    try:
        reply = FANFARE.post("/v1/unread", json={"user_ids": user_ids}).raise_for_status()
    except httpx.HTTPError as error:
        LOG.warning("These pushes go without badges: %s", error)
        return {}
    return {item["user_id"]: item["total"] for item in reply.json()["items"]}


def batches_for(hint: Json) -> Iterator[list[Json]]:
    if hint["kind"] == "message":
        push = {
            "alert": hint.get("preview") or "You have a new message",
            "conversation": hint.get("group_id") or hint["sender_id"],
            # A hint can repeat, and a phone shows one notification for each collapse id.
            "collapse_id": hint.get("message_id"),
            "expires_at": hint.get("expires_at"),
        }
    elif hint["kind"] in SILENT_KINDS:
        push = {}
    else:
        return

    if hint.get("all"):
        if push:
            yield [{**push, "topic": "everyone"}]
        return
    for start in range(0, len(hint["user_ids"]), USERS_PER_CALL):
        user_ids = hint["user_ids"][start : start + USERS_PER_CALL]
        badges = read_badges(user_ids)
        yield [{**push, "user_id": user, "badge": badges.get(user)} for user in user_ids]


def main() -> None:
    for line in sys.stdin:
        for pushes in batches_for(json.loads(line)):
            try:
                PUSH_SERVICE.post("/send", json=pushes).raise_for_status()
            except httpx.HTTPError as error:
                LOG.warning("%d pushes were dropped: %s", len(pushes), error)


if __name__ == "__main__":
    main()
