import { env } from "cloudflare:workers";

export function loader({ request }) {
  return { shop: env.SHOP, visitor: new URL(request.url).searchParams.get("visitor") };
}

export async function action({ request }) {
  const form = await request.formData();
  return { ordered: form.get("tea") };
}

export default function Home({ loaderData, actionData }) {
  return (
    <>
      <h1>{`${loaderData.shop} greets ${loaderData.visitor}`}</h1>
      {actionData && <p>{`Ordered ${actionData.ordered}`}</p>}
    </>
  );
}
