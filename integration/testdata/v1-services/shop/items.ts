export default (): Response => Response.json({ items: ["tea"], region: process.env.REGION });
