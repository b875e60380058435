import { skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body } from "../../api/client";
import { Bubble } from "../../components/Bubble";
import { Input, USER_ID } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Failed, Notice } from "../../components/states";
import { type Editing, personalizeOf } from "./draft";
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
  // It has no category, so that it is neither skipped nor counted against a cap.
  const request = {
    sender_id: sender,
    parts,
    personalize,
    audience: { users: [testUser] },
    biz_code: "test",
  };
  const test = useMutation({
    mutationFn: () => body(api.POST("/v1/broadcasts", { body: request })),
  });
  return (
    <form
      className="sticky"
      onSubmit={(event) => {
        event.preventDefault();
        if (!test.isPending) test.mutate();
      }}
    >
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
          required
          hint={personalize && "Their personal values are filled in."}
          value={testUser}
          onChange={(testUser) => change({ testUser })}
        />
        <button type="submit" disabled={test.isPending || isBlank || !sender}>
          Send a test to this user
        </button>
        <Failed error={test.error} />
        {test.data && (
          <Notice tone="good">
            <Link href={`/sends/${test.data.id}`}>The test</Link> is on its way.
          </Notice>
        )}
      </Card>
    </form>
  );
}
