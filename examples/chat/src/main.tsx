import "@fontsource-variable/inter";
import "./styles/base.css";
import "./styles/page.css";
import "./styles/phone.css";
import "./styles/chat.css";

import { Inbox } from "@fanfare/client";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ANA, BEN } from "../people.js";
import { fetchSettings, fetchToken } from "./backend";
import { Introduction } from "./Introduction";
import { Phone } from "./Phone";

const { deviceUrl } = await fetchSettings();

function connect(userId: string) {
  return new Inbox({ url: deviceUrl, userId, getToken: () => fetchToken(userId) });
}

const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <StrictMode>
      <main className="page">
        <Introduction />
        <div className="phones">
          <Phone inbox={connect(ANA.id)} firstPeerId={BEN.id} />
          <Phone inbox={connect(BEN.id)} />
        </div>
      </main>
    </StrictMode>,
  );
}
