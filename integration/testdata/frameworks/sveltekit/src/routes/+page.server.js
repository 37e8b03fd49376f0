import { env } from "cloudflare:workers";

export function load({ url }) {
  return { shop: env.SHOP, visitor: url.searchParams.get("visitor") };
}

export const actions = {
  async default({ request }) {
    const form = await request.formData();
    return { ordered: form.get("tea") };
  },
};
