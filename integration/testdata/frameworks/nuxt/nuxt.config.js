export default {
  compatibilityDate: "2026-09-01",
  telemetry: false,
  nitro: {
    preset: "cloudflare_module",
    cloudflare: { deployConfig: true, nodeCompat: true, wrangler: { name: "nuxt", vars: { SHOP: "Tea shop" } } },
    prerender: { routes: ["/about"] },
  },
};
