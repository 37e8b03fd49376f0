// Libraries that need the pure Web APIs, with no grant.
import PQueue from "p-queue";
import { z } from "zod";

export default async () => [
  ["https://a.test/", "nowhere"].map((address) => z.url().safeParse(address).success),
  await new PQueue({ concurrency: 1 }).addAll([1, 2].map((n) => () => step("job", () => n))),
];
