export default defineEventHandler(() => ({ shop: process.env.SHOP }));
