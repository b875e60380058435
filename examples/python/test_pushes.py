"""The push guide's code, against a running stack and a mock of the push service."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
GATEWAY = ROOT / "examples/python/pushes.py"
TEXT = [{"type": "text", "text": "Hello"}]


def guide_blocks(language):
    guide = (ROOT / "docs/guides/pushes.md").read_text()
    return re.findall(f"```{language}\n(.*?)```", guide, re.DOTALL)


def new_users(count):
    first = random.randrange(10**9, 10**12)
    return [str(first + offset) for offset in range(count)]


class MockPushService(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/send" and not self.server.refusals_left:
            self.server.pushes.extend(body)
            self.send_response(204)
        else:
            self.server.refusals_left = max(0, self.server.refusals_left - 1)
            self.send_response(503)
        self.end_headers()

    def log_message(self, *_):
        pass


class Pushes(unittest.TestCase):
    def setUp(self):
        self.mock = HTTPServer(("127.0.0.1", 0), MockPushService)
        self.mock.pushes, self.mock.refusals_left = [], 0
        threading.Thread(target=self.mock.serve_forever, args=[0.05]).start()
        self.addCleanup(self.mock.server_close)
        self.addCleanup(self.mock.shutdown)
        self.environment = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PUSH_URL": f"http://127.0.0.1:{self.mock.server_port}",
        }
        self.fanfare = httpx.Client(
            base_url=os.environ["FANFARE_DM_URL"],
            headers={"Authorization": f"Bearer {os.environ['FANFARE_API_KEY']}"},
            timeout=30,
        )
        self.addCleanup(self.fanfare.close)

    def call(self, method, path, body):
        return self.fanfare.request(method, path, json=body).raise_for_status()

    def send(self, sender, recipient):
        body = {"sender_id": sender, "recipient_id": recipient, "parts": TEXT}
        return self.call("POST", "/v1/messages", body).json()["id"]

    def pushes_to(self, user):
        return [push for push in self.mock.pushes if push.get("user_id") == user]

    def until(self, check):
        deadline = time.monotonic() + 60
        while not check():
            self.assertLess(time.monotonic(), deadline, "no such push came")
            time.sleep(0.1)

    def wait_for(self, user, count):
        self.until(lambda: len(self.pushes_to(user)) >= count)
        return self.pushes_to(user)[count - 1]

    def start_the_guides_command(self):
        [command] = guide_blocks("sh")
        pipeline = subprocess.Popen(
            ["bash", "-c", command], cwd=ROOT, env=self.environment, start_new_session=True
        )
        self.addCleanup(pipeline.wait)
        self.addCleanup(os.killpg, pipeline.pid, signal.SIGTERM)

        # A new consumer group starts at the end, so wait until it reads every partition.
        sender, *probes = new_users(9)

        def every_probe_has_rung():
            silent = [probe for probe in probes if not self.pushes_to(probe)]
            for probe in silent:
                self.send(sender, probe)
            return not silent

        self.until(every_probe_has_rung)

    def feed(self, *hints):
        lines = "".join(json.dumps({"sender_id": "1", **hint}) + "\n" for hint in hints)
        command = [sys.executable, GATEWAY]
        subprocess.run(
            command, input=lines.encode(), env=self.environment, capture_output=True, check=True
        )

    def test_the_guide_shows_the_gateways_own_code(self):
        self.assertTrue(guide_blocks("python"))
        for block in guide_blocks("python"):
            self.assertIn(block, GATEWAY.read_text())

    def test_hints_from_kafka_become_pushes_with_badges(self):
        self.start_the_guides_command()
        sender, muted_sender, reader = new_users(3)
        self.call("PATCH", f"/v1/users/{reader}/conversations/{muted_sender}", {"muted": True})
        self.assertEqual(self.wait_for(reader, 1), {"user_id": reader, "badge": 0})

        self.send(muted_sender, reader)
        message = self.send(sender, reader)
        [shown] = json.loads(guide_blocks("json")[0])
        ids = {"user_id": reader, "conversation": sender, "collapse_id": message}
        self.assertEqual(self.wait_for(reader, 2), {**shown, **ids})
        self.send(sender, reader)
        self.assertEqual(self.wait_for(reader, 3)["badge"], 2)

        self.call("POST", f"/v1/users/{reader}/conversations/{sender}/read", {})
        self.assertEqual(self.wait_for(reader, 4), {"user_id": reader, "badge": 0})
        self.assertEqual(self.pushes_to(sender), [])

    def test_a_hint_for_more_users_than_one_call_takes_gives_each_a_badge(self):
        sender, *users = new_users(502)
        self.send(sender, users[-1])
        self.feed({"kind": "message", "user_ids": users})
        badges = [(push["user_id"], push["badge"]) for push in self.mock.pushes]
        self.assertEqual(badges, list(zip(users, [0] * 500 + [1])))

    def test_a_message_to_all_users_is_one_push_and_later_kinds_are_none(self):
        self.feed(
            {"kind": "message", "all": True, "preview": "News"},
            {"kind": "recall", "all": True},
            {"kind": "of_a_later_release", "user_ids": ["7"]},
        )
        [push] = self.mock.pushes
        self.assertEqual((push["topic"], push["alert"]), ("everyone", "News"))

    def test_it_goes_on_without_badges_and_after_a_refused_push(self):
        self.environment["FANFARE_DM_URL"] = self.environment["PUSH_URL"]
        # The first hint's call for badges, and then its push.
        self.mock.refusals_left = 2
        self.feed({"kind": "message", "user_ids": ["7"]}, {"kind": "message", "user_ids": ["8"]})
        [push] = self.mock.pushes
        self.assertEqual((push["user_id"], push["badge"]), ("8", None))
