// The example's made-up people. Fanfare knows only ids: names belong to your product.

/** @typedef {{ id: string, name: string }} Person */

export const ANA = { id: "9000001", name: "Ana" };
export const BEN = { id: "9000002", name: "Ben" };
export const CHLOE = { id: "9000003", name: "Chloe" };
export const SHOP = { id: "9000004", name: "Summit Outfitters" };
/** The sender of the message to all users in `make demo`. */
export const ANNOUNCEMENTS = { id: "2", name: "Announcements" };

/** The users who have a phone on the page. */
export const EXAMPLE_USERS = [ANA, BEN];
