import { defineInterface, INTERNAL, requireInternal } from "./webidl";

export const USER_AGENT = "nativesandbox";

export class Navigator {
  constructor(token: unknown = undefined) {
    requireInternal(token);
  }

  get userAgent(): string {
    return USER_AGENT;
  }

  get hardwareConcurrency(): number {
    return 1;
  }

  get language(): string {
    return "en-US";
  }

  get languages(): string[] {
    return ["en-US"];
  }
}

defineInterface(Navigator, "Navigator", ["userAgent"]);
export const navigator = new Navigator(INTERNAL);
