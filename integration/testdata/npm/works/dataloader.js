import DataLoader from "dataloader";

const batches = [];
const loader = new DataLoader(async (keys) => (batches.push(keys), keys));
async function call(turns) {
  for (let i = 0; i < turns; i++) await null;
  return loader.load(turns);
}
await Promise.all([0, 1, 2, 3, 4].map(call));
console.log(JSON.stringify(batches));
// prints: [[0,1,2,3,4]]
