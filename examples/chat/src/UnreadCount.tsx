export function UnreadCount({ count }: { count: number }) {
  if (count <= 0) return null;
  return (
    <span className="unread">
      {count}
      <span className="spoken-only"> unread</span>
    </span>
  );
}
