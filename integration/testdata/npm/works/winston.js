import winston from "winston";

winston.createLogger({ transports: [new winston.transports.Console()] }).info("hello", { n: 1 });
// prints: {"level":"info","message":"hello","n":1}
