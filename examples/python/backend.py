"""A product's backend: it publishes a post, tells the author's followers, and builds a feed."""

import io
import os
import time
from collections.abc import Callable
from typing import TypeVar

import fanfare_counters
import fanfare_dm
import fanfare_likes
from fanfare_counters import models as counters
from fanfare_counters.api.counts import increment
from fanfare_dm import models as dm
from fanfare_dm.api.broadcasts import create_broadcast, get_broadcast
from fanfare_dm.api.inboxes import sync
from fanfare_dm.api.relations import import_follows
from fanfare_dm.types import File
from fanfare_likes import models as likes
from fanfare_likes.api.feeds import read_engagement
from fanfare_likes.api.likes import like

KEY = os.environ["FANFARE_API_KEY"]
DM = fanfare_dm.AuthenticatedClient(os.environ["FANFARE_DM_URL"], KEY)
COUNTERS = fanfare_counters.AuthenticatedClient(os.environ["FANFARE_COUNTER_URL"], KEY)
LIKES = fanfare_likes.AuthenticatedClient(os.environ["FANFARE_LIKES_URL"], KEY)

AUTHOR, READERS, POST = "500", ["501", "502"], "9001"

T = TypeVar("T")


def expect(reply: T | dm.Problem | counters.Problem | likes.Problem | None) -> T:
    if reply is None or isinstance(reply, dm.Problem | counters.Problem | likes.Problem):
        raise RuntimeError(reply)
    return reply


def until(read: Callable[[], T], is_done: Callable[[T], bool]) -> T:
    deadline = time.monotonic() + 60
    while not is_done(value := read()):
        if time.monotonic() > deadline:
            raise TimeoutError(value)
        time.sleep(0.2)
    return value


def announce() -> None:
    rows = ["follower_id,followee_id", *(f"{reader},{AUTHOR}" for reader in READERS)]
    expect(import_follows.sync(client=DM, body=File(io.BytesIO("\n".join(rows).encode()))))
    request = dm.BroadcastRequest(
        sender_id=AUTHOR,
        audience=dm.Audience(followers_of=AUTHOR),
        parts=[dm.PartInput(type_=dm.PartTypeInput.TEXT, text="I have a new post")],
        priority=dm.PriorityInput.HIGH,
    )
    # With a key, it is safe to repeat this after any failure.
    accepted = expect(create_broadcast.sync(client=DM, body=request, idempotency_key=POST))
    sent = until(
        lambda: expect(get_broadcast.sync(accepted.id, client=DM)),
        lambda broadcast: broadcast.state == "completed",
    )
    if isinstance(sent.progress, dm.Progress):
        print(f"Delivered to {sent.progress.delivered} followers")


def read_and_like(reader: str) -> None:
    for item in expect(sync.sync(reader, client=DM)).items:
        if isinstance(item, dm.MessageItem):
            print(f"{reader} reads: {item.parts[0].text}")
    view = counters.IncrementBatch([counters.Increment(id=POST, field="view", delta=1)])
    expect(increment.sync("post", client=COUNTERS, body=view, idempotency_key=f"{POST}-{reader}"))
    expect(like.sync("post", POST, reader, client=LIKES))


def show_feed(viewer: str) -> None:
    def numbers() -> tuple[int, int, bool | None]:
        page = expect(read_engagement.sync("post", client=LIKES, ids=f"{POST},1", viewer=viewer))
        post = page.items[0]
        return post.reactions["like"], post.counts["view"] if post.counts else 0, post.liked

    # Other people's likes and views show within a second.
    liked_by, views, is_liked = until(numbers, lambda it: min(it[:2]) >= len(READERS))
    print(f"Post {POST}: {liked_by} likes, {views} views, liked by {viewer}: {is_liked}")


if __name__ == "__main__":
    announce()
    for reader in READERS:
        read_and_like(reader)
    show_feed(READERS[0])
