import bcrypt from "bcryptjs";

const hash = await bcrypt.hash("right", 4);
console.log(await bcrypt.compare("right", hash), await bcrypt.compare("wrong", hash));
// prints: true false
