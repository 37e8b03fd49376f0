// The journal beside this file began with the input {"id": 9007199254740993}.
export default async (input) => {
  const paid = await step("pay", () => "paid", { retires: 3 });
  step("forgotten", () => log("in the step"));
  writeFile("note", "x").then(() => log("after the file"));
  return { paid, id: input.id };
};
