import jwt from "jsonwebtoken";

const token = jwt.sign({ sub: "ada" }, "secret", { noTimestamp: true });
jwt.verify(token, "wrong", (error) => console.log(jwt.verify(token, "secret"), error.name));
// prints: { sub: 'ada' } JsonWebTokenError
