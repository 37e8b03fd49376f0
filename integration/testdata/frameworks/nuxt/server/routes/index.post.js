export default defineEventHandler(async (event) => {
  const form = await readFormData(event);
  return `<p>Ordered ${form.get("tea")}</p>`;
});
