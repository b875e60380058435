"""The generated client reads what a later release may answer."""

import unittest

from fanfare_dm import models


class Growth(unittest.TestCase):
    def test_a_page_survives_unknown_kinds_types_and_fields(self):
        message = {
            "kind": "message",
            "id": "m",
            "peer_id": "7",
            "sender_id": "7",
            "sent_at": "2030-01-01T00:00:00Z",
            "recommended_account": False,
            "parts": [{"type": "poll", "options": ["a"]}],
        }
        items = [{"kind": "typing"}, message, {"kind": "clear", "peer_id": "7"}]
        page = models.SyncPage.from_dict({"items": items, "cursor": "c", "has_more": False})
        kinds = [type(item) for item in page.items]
        self.assertEqual(kinds, [models.UnknownItem, models.MessageItem, models.ClearItem])
        self.assertEqual(page.items[1].parts[0].type_, "poll")
