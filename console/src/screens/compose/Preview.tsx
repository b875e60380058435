import { skipToken, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";
import { api, body } from "../../api/client";
import { Bubble } from "../../components/Bubble";
import { Confirm } from "../../components/Confirm";
import { Input, USER_ID } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Failed, Notice } from "../../components/states";
import { type Editing, newKey, personalizeOf } from "./draft";
import { useSettled } from "./useSettled";

export function Preview({ draft, change }: Editing) {
  const { parts, sender, testUser } = draft;
  const personalize = personalizeOf(draft);
  const isBlank = parts.every((part) => !(part.text || part.title || part.url || part.image_url));
  const asked =
    personalize && testUser && !isBlank ? { parts, personalize, user_id: testUser } : null;
  const filled = useQuery({
    queryKey: ["preview", asked],
    queryFn: asked ? () => body(api.POST("/v1/broadcasts/preview", { body: asked })) : skipToken,
    enabled: useSettled(asked),
  });
  const [testKey, setTestKey] = useState<string>();
  const [testId, setTestId] = useState<string>();
  async function sendTest() {
    // It has no category, so that it is neither skipped nor counted against a cap.
    const test = {
      sender_id: sender,
      parts,
      personalize,
      audience: { users: [testUser] },
      biz_code: "test",
    };
    const params = { header: { "Idempotency-Key": testKey } };
    setTestId((await body(api.POST("/v1/broadcasts", { params, body: test }))).id);
  }
  return (
    <div className="sticky">
      <Card title="Preview">
        <div className="thread phone">
          {isBlank ? (
            <p className="empty">Your message will show here.</p>
          ) : (
            <Bubble parts={filled.data?.parts ?? parts} />
          )}
        </div>
        <Failed error={filled.error} />
        <Input
          label="As seen by user"
          {...USER_ID}
          hint={personalize && "Their personal values are filled in."}
          value={testUser}
          onChange={(testUser) => change({ testUser })}
        />
        <button
          type="button"
          disabled={isBlank || !sender || !testUser}
          onClick={() => setTestKey(newKey())}
        >
          Send a test to this user
        </button>
        {testId && (
          <Notice tone="good">
            <Link href={`/sends/${testId}`}>The test</Link> is on its way.
          </Notice>
        )}
      </Card>
      {testKey && (
        <Confirm
          title={`Send a test to user ${testUser}?`}
          verb="Send the test"
          action={sendTest}
          onClose={() => setTestKey(undefined)}
        >
          <p>It arrives now, as a real message, even if they have opted out of its category.</p>
        </Confirm>
      )}
    </div>
  );
}
