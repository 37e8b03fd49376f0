export default () => new Response("shop");
